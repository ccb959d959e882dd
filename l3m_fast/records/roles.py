"""The names under which exports hold each role, and the names that tell what an export is.

Each name is a regular expression over a field's `letters`: `Created At (UTC)` is `createdat`.
"""

from typing import NamedTuple


class Rule(NamedTuple):
    """Fields named in `names` (best first, between spaces) play a role, on two conditions."""

    names: str
    beside: str = ""
    """The record must also have a field of this name."""
    unless: str = ""
    """The record must have no field of this name."""
    guess: bool = True
    """The name may mean something else, so a value of the wrong type is passed over."""


_TITLE = "title|headline|subject"
_DOCUMENT = "article|post|news|item|doc|document|issue|ticket|bug|case|incident|task|question"
_REMARK = "comment|reply|review|answer|message|msg|email|mail|tweet|note|chunk"
_FORMAT = "text|plain|plaintext|body|content|markdown|html|rendered"
_PERSON = "author|user|sender|from|reporter|requester|creator|createdby|account|actor|owner"
_STAMP = "at|on|date|time|datetime|timestamp|utc|gmt|ts|ms|i|iso|epoch|unix|unixtime"
_LOGGER = "level|loglevel|levelname|logger|loggername|traceid|spanid|pid|threadname|syslog.*"
_TRACKER = "issuekey|issuetype|workitemtype|trackerid|tracker|casenumber"

RULES = {
    "id": (
        Rule("id guid", guess=False),
        Rule("issuekey idstr objectid uuid sysid"),
        Rule(f"({_REMARK})id", unless=_LOGGER),
        Rule(
            "(ticket|issue|bug|case|incident)(id|number|no)",
            beside=f"(ticket)?({_TITLE}|summary|description)",
            unless="chunk.*",
        ),
        # In a table of comments, `ticket_id` names the ticket that each belongs to.
        Rule(
            f"({_DOCUMENT})(id|number|no)",
            unless=f"(comment|reply|review|answer|chunk)({_FORMAT}|id|index)?|rating|{_LOGGER}",
        ),
        Rule("key", beside="summary|fields"),
        Rule("number", beside="state|createdat|shortdescription"),
        Rule("uri", beside="cid"),
        Rule("eventid", beside="originserverts"),
        Rule("ts", beside="user|botid|subtype|threadts"),
    ),
    "title": (
        Rule("title headline subject", guess=False),
        Rule(f"({_DOCUMENT}|{_REMARK}|web|page)({_TITLE}) ({_TITLE})(rendered|main|text)"),
        Rule("shortdescription"),
        Rule("summary", beside="description", unless=_TITLE),
        Rule("name", beside="idlist|idboard|gid|taskid"),
    ),
    "text": (
        Rule("fulltext renderedmessage"),
        Rule("text body message content description summary", guess=False),
        Rule(f"({_DOCUMENT}|{_REMARK}|story|page|self|raw|main)({_FORMAT}|description)"),
        Rule(f"(text|body|content|description)({_FORMAT}|original|display|preview)"),
        Rule("contents abstract comment review tweet msg desc details snippet excerpt trailtext"),
        Rule("notes", beside="gid|taskid"),
        Rule("reprosteps", beside="workitemtype"),
        Rule("raw", beside="sourcetype"),
        Rule("textpayload log post article document question feedback caption", unless=_TITLE),
        Rule("messagetemplate"),
    ),
    "time": (
        Rule("time timestamp published pubdate publishedat datepublished", guess=False),
        Rule("createdat created datetime date ts", guess=False),
        Rule(f"(sys|web|first)?(created?|creation|publish|published|publication)({_STAMP})+"),
        Rule("(date|time)(created|published|posted|sent|opened|submitted|received|reported|added)"),
        Rule(f"(posted|sent|opened|submitted|received|reported|seen|added|pub)({_STAMP})+"),
        Rule(f"({_DOCUMENT}|{_REMARK}|event|log)(created)?(date|time|datetime|timestamp)"),
        Rule(f"(timestamp|time|date|datetime)({_STAMP}) opened requested asctime"),
        Rule(f"originserverts realtimetimestamp (last)?(updated|modified)({_STAMP})+"),
    ),
    "author": (
        Rule("author user username sender", guess=False),
        Rule(f"({_PERSON})(name|username|login|screenname|displayname|handle)?"),
        Rule(f"screenname nick nickname by byline authors ({_PERSON})(id|email)"),
    ),
    "source": (
        Rule("source publisher", guess=False),
        Rule("(source|publisher|site|feed)(name|title) outlet publication domain sourceid"),
    ),
    "url": (Rule("htmlurl weburl url link permalink (article|post|source|canonical)url"),),
    "channel": (Rule("channel"), Rule("channel(id|name)")),
    "parent": (
        Rule("threadts inreplytostatusidstr inreplyto(status|tweet|message|comment)?(id)?"),
        Rule("replyto(message|msg|comment)?id"),
        Rule("replyto reply reference messagereference referencedmessage replytomessage"),
        # In a tracker the parent is an epic, and in a log a thread is the program's.
        Rule(
            "parent(message|comment|post)?id parent (thread|conversation)id",
            unless=f"{_LOGGER}|{_TRACKER}",
        ),
    ),
    "vector": (Rule("vector embedding embeddings", guess=False),),
    "label": (Rule("label", guess=False),),
}
ROLES = tuple(RULES)
CONTENT = ("title", "text", "vector")
"""A record needs one of these roles."""

# What an export is, by its first record's names. The first rule that fits counts.
GENRES = (
    ("logs", Rule("message msg log textpayload", beside=f"{_LOGGER}|severity", unless=_TITLE)),
    ("logs", Rule("renderedmessage messagetemplate", beside="timestamp")),
    ("logs", Rule("content", beside="component|pid|lineid", unless=_TITLE)),
    (
        "tickets",
        Rule(
            f"{_TRACKER} (ticket|bug|incident)(id|number|no) (assignee|requester|reporter)(s|id)? "
            "assignedto shortdescription resolution statereason",
            beside=f"(ticket)?({_TITLE}|summary|description)|shortdescription",
        ),
    ),
    ("tickets", Rule("priority key", beside="subject|summary", unless="title|headline")),
    ("tickets", Rule("state", beside="labels|closedat", unless="headline")),
    (
        "mail",
        Rule("subject", beside="inreplyto|internetmessageid|from|sender|cc", unless="messagetype"),
    ),
    (
        "chat",
        Rule(
            "threadts clientmsgid (channel|chat|guild|room)(id|name|identity)? sender(name)? "
            "fromid nick messagetype replyto(message)?id subtype",
            beside=f"({_PERSON})(name|id)?|nick|botid",
            unless="title|headline",
        ),
    ),
    ("chat", Rule("reactions", beside="attachments", unless=_TITLE)),
    ("chat", Rule("user", beside="ts", unless=f"{_TITLE}|id|message|body|content|description")),
)

NOT_RECORDS = (
    f"({_PERSON}|participant|member|assignee|contributor|recipient|profile|organization|group|tag"
    "|label|attachment|image|photo|link|url|error|warning|embed|facet|reaction|mention|source"
    "|highlight|include|place|role|component|version|keyword|topic|column|file|allawarding)s?"
    "|(categor|entit|repositor)(y|ies)|included|media|multimedia|schema|meta|metadata|aggregations"
)
"""Objects and lists that describe a record or a reply, though they may have a title or a text."""
