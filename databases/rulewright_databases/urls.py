"""Database URLs, and their passwords. The command line imports this before anything heavy."""

import re
from urllib.parse import unquote

_URL = re.compile(r"(?i)(?:jdbc:)?([a-z][a-z0-9]*+)(?:\+\w+)?://")
_CONNECTION = re.compile(r"(?s)(?:--[\w-]+=)?[\w+:]{2,}:/.*|(?:\w+=\S+ +)+\w+=\S+")
# A password may hold any character, even unescaped, so it reaches to the last @ that a host can follow. But a
# number that options follow is a port.
_PASSWORD = re.compile(r"(?s)^(.*?:/+[^:/?]*:)(?!\d+(?:/[^@?]*)?\?\w+=)(.*)(@[\w.:,%\[\]-]*(?:[/?][^@]*)?)$")
# In a well-formed URL with options it ends before the path, since an option may hold an @ too.
_PASSWORD_BEFORE_OPTIONS = re.compile(
    r"(?s)^([^/]*:/+[^:/?]*:)([^/?]*)(@[\w.:,%\[\]-]*(?:/[^@?]*)?\?\w+=.*)$"
)
_PASSWORD_OPTION = re.compile(r"(?is)(?:^|(?<=[?&;\s]))\w*(?:password|passwd|pwd) ?= ?(.*?)(?:&(?=\w+=)|&?$)")


def may_hold_password(text: str) -> bool:
    """Tell whether an argument is a URL, even a mistyped one, or is in libpq's form of keywords and values."""
    return _CONNECTION.fullmatch(text) is not None


def scheme_of(text: str) -> str | None:
    """Give a URL's scheme in lower case and without the name of any driver, or None if the text is no URL."""
    match = _URL.match(text)
    return match and match[1].lower()


def split_password(url: str) -> tuple[str, str | None]:
    """Give a URL without its password, and the password. It may follow the user's name, or be an option."""
    if option := _PASSWORD_OPTION.search(url):
        rest, _ = split_password((url[: option.start()] + url[option.end() :]).rstrip("?& "))
        return rest, unquote(option[1])
    if match := _PASSWORD_BEFORE_OPTIONS.match(url) or _PASSWORD.match(url):
        return match[1].removesuffix(":") + match[3], unquote(match[2])
    return url, None
