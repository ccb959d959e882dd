"""The words and phrases that the tokenisers for prose and for logs know.

Function words are listed because counting cannot find them all: those of a language that is rare
in a stream look like the rare words of a story. One that is a common subject in English, such as
"war" or "son", is left out. Saved states depend on these lists, so a change needs a new tokeniser.
"""

import numpy as np

from l3m_fast.engine.runtime.jit import kernel
from l3m_fast.engine.text.letters import hash_of

FUNCTION, GREETING, ADDRESSEE, SIGN_OFF, PLEA, CALENDAR = (1 << bit for bit in range(6))
"""The classes of phrase, as bits. Those below are for logs."""
LEVEL, ROUTINE, LITERAL, UNIT = (1 << bit for bit in range(6, 10))
GRAMMAR, PREPOSITION, THING, MESSAGE, STATUS = (1 << bit for bit in range(10, 15))

FUNCTION_WORDS = {
    "English": """a about after again all also am an and any are aren as at be because been before
        being both but by can cannot could couldn d did didn do does doesn doing don during each
        for from had hadn has hasn have haven having he her here hers him his how i if im in into
        is isn it its just ll m me more most much my no nor not now of on once only onto or other
        our ours over own re s said same say says shall she should shouldn since so some such t
        than that the their theirs them then there these they this those though through to too
        until upon ve very via was wasn we were weren what when where whether which while who whom
        whose why will with within would wouldn yet you your yours""",
    "letters and links": "amp com dear fw fwd hello hey hi http https please pls thank thanks www",
    "French": """à afin ai ainsi alors après au aucun aussi autre aux avait avant avec avez avoir
        avons c ça ce cela ces cet cette chez comme contre dans de depuis des dès donc dont du elle
        elles en encore entre est et étaient était été être eux fait il ils j je jusqu l la le les
        leur leurs lors lui mais même mes moi n ne nos notre nous ont ou où par parce pas pendant
        peu peut plus pour pourquoi qu quand que quel quelle qui sa sans se selon sera ses si sont
        sous sur tous tout toute toutes très tu un une vers vos votre vous y""",
    "Spanish": """al algo ante antes aquí así aunque cada como cómo con contra cual cuando del desde
        donde durante e el él ella ellas ellos es esa ese eso esta está están estas este esto estos
        fue fueron ha había hace hacia han hasta hay las lo los más mi mientras mis muy ni nos
        nuestro o otra otro para pero por porque qué quien según ser será sido sin sobre su sus
        también te tiene toda todas todo todos tras una unas uno unos ya yo""",
    "Portuguese": """ainda ao aos após às até da das depois dos é ela elas ele eles em essa esse
        estão foi foram há isso já mas meu minha muito na não nas nem nós num numa os pela pelas
        pelo pelos quando quem sem seu seus sua suas também tem têm um uma vai você""",
    "Italian": """ad agli alla alle allo anche che ci cosa cui dai dal dalla dalle degli dei dell
        della delle dello di dopo è ed essere fra gli hanno io loro ma nei nel nell nella nelle non
        per perché più questa questo senza sono stata stato sua sugli sui sul sull sulla sulle suo
        tra tutti tutto""",
    "German": """aber alle als auch auf aus bei beim bis dann dass dem den denn der die dies diese
        diesem diesen dieser dieses doch durch ein eine einem einen einer eines er für gegen haben
        hat hatte ich ihr ihre ihren ist kann kein keine mehr mit nach nicht noch nun nur ob oder
        ohne schon sehr sein seine seinen seiner seit sich sie sind soll über und uns unter vom von
        vor waren wegen weil wenn werden wie wieder wir wird wurde wurden zu zum zur zwischen""",
    "Dutch": """aan bij dan dat deze dit een geen heeft hebben het hij hun ik maar meer naar niet
        nog om ook op tegen tot uit van veel voor wat wel werd wij worden wordt ze zich zij zijn""",
    "Scandinavian": """af är att av å blev blir det efter eller ett etter för fra från har hon ikke
        inte jag jeg kan med mot när och också og også på sig ska skal som til till var ved vi
        vid""",
    "Polish and Czech": """aby ale będzie był była było byl byla bylo co czy dla jak jako jego jej
        jest jsem jsou już k který która które który między nad nie od oraz po pod przed przez přes
        při są się tak także tego to u v w z za że""",
    "Romanian": "care cu din după fost în într lui mai nu pe pentru prin sau să se și şi sunt unei",
    "Turkish": """ama ancak bir bu çok daha diye en gibi için ile ise kadar ki mı olan olarak oldu
        sonra şu ve veya""",
    "Indonesian": """ada adalah akan atas atau bahwa bisa dalam dari dengan ini itu jadi juga karena
        ke kepada oleh pada para saat sebagai setelah sudah telah tidak untuk yang""",
    "Tagalog": "ang ay kami kayo ko lang mga mo naman nang ng sila siya yung",
    "Vietnamese": """bị các cho của cũng đã đang để đến đó được khi không là lại mà một này những
        sẽ tại theo thì trên trong từ và vào về vì với""",
    "Russian and Ukrainian": """а без бы был была были было в во вот все всё вы да для до его ее её
        если есть же за и из или им их к как ко когда который которые ли между мы на над не него
        нет ни но о об он она они от по под после при про с со так также то только у уже чем через
        что чтобы это этого этом я або але від вже він вона є з і із й та це що як який""",
    "Greek": """από για δεν είναι η θα και με να ο οι που σε στα στη στην στο τα τη την της το τον
        του των""",
    "Arabic and Persian": """أن أو إلى إن التي الذي الى ان بعد بين حتى خلال ذلك على عن في قبل قد كان
        كل لا لم ما مع من هذا هذه هو هي و از است این با بر برای به در را شد که می""",
    "Hebrew": "אבל או אחרי את בין גם הוא היא זה כי כל לא עם על של",
    "Hindi": """इस एक और कर का कि किया की के को गया तक तो था थी थे नहीं ने पर बाद भी में यह लिए से
        हुआ है हैं हो""",
    "Chinese and Japanese": "的 了 是 在 和 也 與 与 の は が を に で と も",
}

_GREETINGS = """hi hello hey dear greetings good-morning good-afternoon good-evening bonjour bonsoir
    salut cher chère hola estimado estimada estimados buenos-días buenas-tardes olá prezado prezados
    bom-dia boa-tarde ciao buongiorno gentile hallo guten-tag liebe lieber sehr-geehrte
    sehr-geehrter beste geachte здравствуйте привет добрый-день"""

_ADDRESSEES = """all everybody everyone folks friends guys there team support desk helpdesk service
    colleagues sir sirs madam monsieur madame tous équipe equipo todos señores equipe tutti zusammen
    herren коллеги"""

_SIGN_OFFS = """thanks thank-you many-thanks thanks-a-lot thanks-again thanks-in-advance thx
    thank-you-in-advance thank-you-very-much thanks-for-your-help thank-you-for-your-help
    thanks-and-regards thanks-regards regards best-regards
    kind-regards warm-regards with-regards best best-wishes all-the-best cheers sincerely
    yours-sincerely sincerely-yours yours-faithfully yours-truly sent-from-my-iphone
    sent-from-my-ipad sent-from-my-phone sent-from-my-android original-message merci
    merci-d'avance cordialement bien-cordialement gracias muchas-gracias saludos un-saludo
    atentamente obrigado obrigada atenciosamente grazie cordiali-saluti danke vielen-dank
    viele-grüße mit-freundlichen-grüßen met-vriendelijke-groet спасибо с-уважением"""

_CALENDAR = """jan feb mar apr may jun jul aug sep sept oct nov dec january february march april
    june july august september october november december mon tue wed thu fri sat sun monday tuesday
    wednesday thursday friday saturday sunday am pm utc gmt cet cest bst est edt cst cdt mst mdt pst
    pdt ist jst"""

_CLASSES = {
    FUNCTION: " ".join(FUNCTION_WORDS.values()),
    GREETING: _GREETINGS,
    ADDRESSEE: _ADDRESSEES,
    SIGN_OFF: _SIGN_OFFS,
    PLEA: "please-help please-advise please-assist",
    CALENDAR: _CALENDAR,
    LEVEL: """trace debug fine info information notice warn warning err error severe crit critical
        alert emerg fatal panic""",
    ROUTINE: "trace debug fine info information notice",
    LITERAL: "true false null nil none nan",
    UNIT: """b kb mb gb tb kib mib gib tib byte bytes ns us ms s sec secs second seconds millis
        milliseconds min mins minute minutes h hour hours day days""",
    GRAMMAR: FUNCTION_WORDS["English"],
    PREPOSITION: "as at by for from in into of on to via with",
    # "on host X" and the like name one of these.
    THING: """account app bucket channel client cluster collection container customer database
        device disk domain file group host index interface job key module namespace node peer pod
        project queue region role server service table task tenant thread topic user volume
        worker""",
    # The value of a field with one of these names says what happened.
    MESSAGE: "err error event level message msg",
    # Like words that end in "ed" or "ing", these say what happened, and name nothing.
    STATUS: """abort active add alive available bad begin broken busy close complete corrupt create
        dead delete died done down empty end error exists exit fail fails failure found
        full good healthy
        high idle inactive invalid lock login logout lost low off offline ok online open out read
        ready remove request reset response restart retry sent shutdown slow start startup stop
        success successful successfully timeout unavailable unhealthy unknown unlock unreachable up
        update used valid write""",
}

_BITS, _CLASS_BITS = 14, 15


def _table() -> np.ndarray[tuple[int], np.dtype[np.int64]]:
    """Open addressing by a hash's top bits. A cell is the hash, with classes as its last bits."""
    cells = [0] * (1 << _BITS)
    for bit, phrases in _CLASSES.items():
        for key in map(hash_of, phrases.split()):
            at = key >> 64 - _BITS & len(cells) - 1
            while cells[at] and (cells[at] ^ key) >> _CLASS_BITS:
                at = at + 1 & len(cells) - 1
            cells[at] |= key >> _CLASS_BITS << _CLASS_BITS | bit
    return np.array(cells, np.int64)


_CELLS = _table()


@kernel
def classes_of(key: int) -> int:
    """The classes of the word or phrase with this hash of its letters; 0 if it is not listed."""
    at = key >> 64 - _BITS & (1 << _BITS) - 1
    while (_CELLS[at] != 0) & ((_CELLS[at] ^ key) >> _CLASS_BITS != 0):
        at = at + 1 & (1 << _BITS) - 1
    return int(_CELLS[at] & (1 << _CLASS_BITS) - 1)
