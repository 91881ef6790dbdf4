"""The summary of a run: the shape of each call and of the answer, without their content.

`summarise` makes them. They are stored, so a change in how one is made, or in the tables
here, needs a new `VERSION`; shapes of different versions are never compared.
"""

from string import punctuation
from typing import Literal

from msgspec import Struct

VERSION = 1

Kind = Literal["text", "integer", "number", "boolean", "null", "list", "object", "markup"]

# Marks are looked for in a text's outline, which has "a" for a small letter, "A" for a capital,
# "9" for a digit and "~" for what is not ASCII. It starts with \2 and ends with \3.
MARKS: dict[str, str] = {
    **{sign: f"contain `{sign}`" for sign in punctuation if sign not in "`~)]}"},
    "`": "contain a backtick",
    "~": "contain characters outside ASCII",
    "a": "contain small letters",
    "A": "contain capitals",
    "9": "contain digits",
    " ": "contain a space",
    "\n": "have several lines",
    "\t": "contain a tab",
    "\n\n": "have blank lines",
    "\n  ": "have indented lines",
    "\n#": "have comment lines",
    "&&": "contain `&&`",
    "||": "contain `||`",
    "<<": "contain `<<`",
    " --": "have `--` options",
    " -a": "have `-` options",
    ", ": "have a space after a comma",
    " = ": "have spaces around `=`",
    "a A": "have a capital after a space",
    "AAA": "have words in capitals",
    "\2A": "start with a capital",
    "\2\n": "start with a line break",
    "\2/": "start with `/`",
    "\2.": "start with `.`",
    ".\3": "end with a full stop",
    "\n\3": "end with a line break",
}
# Habits are patterns, looked for in an answer with a line break put before it.
HABITS: dict[str, str] = {
    r"\n *[-*•] ": "have bullet lists",
    r"\n *\d+[.)] ": "have numbered lists",
    r"\*\*": "have bold text",
    r"\n#+ ": "have headings",
    r"\n\|": "have tables",
    r"```": "have code blocks",
    r"\]\(": "have links",
    r"[☀-➿🌀-🫿]": "have emoji",
    r"\A\n[\[{]": "are JSON",
    r"</?[a-z|]": "have markup tags",
    r"\n\n.": "have several paragraphs",
    r"\A\n.*\n+.": "have several lines",
    r"\n +[-*•\d]": "have nested lists",
    r"\n *\* ": "use `*` for bullets",
    r":\n\n": "have a blank line after a colon",
    r":\n.": "start a list right after a colon",
    r"  (?<=\S  )\S": "put two spaces between sentences",
    r" \n": "have a space at the end of a line",
    r"\A\n[a-z]": "start with a small letter",
    r"\A\n\s": "start with blank space",
    r"[.。]\s*\Z": "end with a full stop",
    r"[?？]\s*\Z": "end with a question",
    r"[!！]\s*\Z": "end with an exclamation mark",
    r"\n\Z": "end with a line break",
}
# Words that say nothing of a topic. Other very short words count too, but cannot be named.
_PLAIN_WORDS = """
    a about above after again all also although always an and another any apologies apologize are as
    at based be because been before being below both but by can cannot certainly could currently did
    do does done each either feel first following for from further great had has have hello here
    however i if in into is it just let like may me might more must my need next no not now of okay
    on once only or other over perfect please regarding shall should since so some sorry still
    successfully such sure than thank thanks that the their them then there therefore these they
    this those through to unable unfortunately until very want was we were what when where whether
    which while will with within without would yes you your
"""
FUNCTION_WORDS = (
    *_PLAIN_WORDS.split(),
    *_PLAIN_WORDS.title().split(),
    "OK",
    *"的了是在和请您你我已吗はがをにのでとますか",
)


class _Shape(Struct, frozen=True, array_like=True, gc=False):
    """Stored as a list, so a new field goes last and has a default."""


class Argument(_Shape, frozen=True):
    """One argument of a call, or one field within it."""

    name: str  # numbers are blanked; "*" if it is no name but data; "" if the call had bare text
    field: int  # 0 for the argument itself; else a hash of the keys that lead to the field
    kind: Kind
    size: int  # characters or items; 0 for other kinds
    marks: int  # of a text: a bit for each of `MARKS` that it has


class ResultShape(_Shape, frozen=True):
    kind: Kind
    size: int  # characters
    empty: bool
    form: int  # a hash of JSON's keys, or of a text's opening with numbers and ids blanked


class CallShape(_Shape, frozen=True):
    """`None` is a part that was not logged."""

    version: int
    arguments: tuple[Argument, ...] | None
    result: ResultShape | None
    digest: int  # tells the same call made twice; a hash of one byte, so it gives no value away
    # Only a cut or masked copy was left to make the shape from.
    cut_arguments: bool = False
    cut_result: bool = False

    @property
    def names(self) -> tuple[str, ...] | None:
        """The names of the arguments, in the order in which they were passed."""
        if self.arguments is None:
            return None
        return tuple([each.name for each in self.arguments if not each.field])


class AnswerShape(_Shape, frozen=True):
    version: int
    size: int  # characters
    habits: int  # a bit for each of `HABITS` that it has
    opening: tuple[int, ...]  # the codes of its first two words
    words: int  # in the part that was read
    small_words: tuple[int, ...]  # sorted codes: from 1 for `FUNCTION_WORDS`, then short hashes
    gaps: tuple[str, ...]  # sorted: the punctuation and space between words; \3 marks the end
    cut: bool = False
