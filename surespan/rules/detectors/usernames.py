"""The names of accounts: handles, logins and home folders."""

import regex

from surespan.rules.detectors.cues import ASSIGNS, CUE_END, CUE_START, JOINT, Spans, values

_NAME = r"[\p{Latin}\d_](?:[\w.\-\\#]{0,60}\w)?+(?![\w@]|\.\w)"
# A login is known by a digit or a mark, or by being the last word.
_LOGIN = rf"(?=[a-zA-Z]{{1,40}}[\d_.\\#]\w|[a-zA-Z]{{1,40}}\d){_NAME}"
_LAST = rf"{_NAME}(?=[ \t]*+(?:$|[,;&<\"')]|\w{{1,30}}[=:]))"
_CLEAR_CUE = (
    rf"(?:(?:user|screen|login|nick){JOINT}name|gamertag|(?:twitter|instagram|my|her|his) handle)"
)
_CUE = r"(?:user|login|handle|uid|skype|discord|telegram|insta(?:gram)?|github)"
_USERNAME = regex.compile(
    # Not the @ of a decorator, a package's scope or a time.
    rf"(?<![\p{{Latin}}\d_.@/\]])(?P<value>@(?!\d{{1,2}}(?:[ap]m|x)?\b){_NAME})(?![(/])"
    rf"|(?<![\w/])/?u/(?P<value>{_NAME})"
    r"|(?:/home/|/Users/|\\Users\\)(?P<value>[\w.\-]{1,40}(?: [\w.\-]{1,40}(?=[\\/]))?(?<!\.))"
    rf"|{CUE_START}(?i:{_CLEAR_CUE}){CUE_END}"
    rf"(?:(?:{ASSIGNS}| (?:is|was):? )[\"'`]?(?P<value>{_NAME})| (?P<value>{_LOGIN}))"
    rf"|{CUE_START}(?i:{_CUE}){CUE_END}(?:{ASSIGNS}[\"']?(?P<value>{_LOGIN}|{_LAST})"
    rf"|(?: is)? (?:(?P<value>{_LOGIN})|[\"'`](?P<value>{_NAME})[\"'`]))"
    rf"|\b(?:(?:logged|signed) in as "
    rf"|(?:password|publickey) for (?:invalid user )?(?={_NAME} from )"
    rf"|(?:[Ii]nvalid|for) user (?={_NAME}(?: from | by |$)))(?P<value>{_NAME})"
    r"|(?:\bssh |://)(?P<value>[\w.\-]{1,40})(?=(?::[^\s/]{1,200})?@)"
    r"|(?<![\w.\-])(?P<value>[\w.\-]{1,40}+)@[\w\-]{1,60}+:[~/]",
    regex.MULTILINE,
)
# Accounts of nobody, what code writes after an @, and what is said of a login.
_NOBODY = regex.compile(
    r"(?i)@?(?:root|admin|administrator|guest|shared|public|default|user|username|anonymous|git"
    r"|null|none|true|false|everyone|here|channel|all|property|staticmethod|classmethod|dataclass"
    r"|override|param|returns?|media|import|test|deprecated|pytest\..*|\d{1,4}|(?:in)?valid"
    r"|(?:in)?correct|wrong|required|taken|already|not|no|yes|ok|the|an?|my|your|too|missing"
    r"|failed|success|successful|hi|hello|thanks)"
)


def find_usernames(text: str) -> Spans:
    """Find @handles, the folder after /home/, and a name after a cue such as "username"."""
    for start, end in values(_USERNAME, text):
        if not _NOBODY.fullmatch(text, start, end):
            yield start, end
