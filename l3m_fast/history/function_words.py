"""The engine's list of function words, for describing a story without them."""

from l3m_fast.engine.text.lexicon import FUNCTION_WORDS as _BY_LANGUAGE

FUNCTION_WORDS = frozenset(" ".join(_BY_LANGUAGE.values()).split())
