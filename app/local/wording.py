"""Messages are written for a request over HTTP. Here they are put in the words of a command."""

import re
from collections.abc import Collection

_ABOUT_HTTP = re.compile(
    r" \([^()]*\bcurl\b[^()]*\)"
    r"| (?:With|To send a file with|If it was sent with) curl\b[^.]*\."
    r"| (?:A finished job's address|In a form,) [^.]*\."
    r"|, and store it$"
)
_VERBS = {"Send": "Give", "send": "give", "Upload": "Read", "upload": "read", "Download": "Write"}


def option(field: str) -> str:
    return "FILE" if field == "graph" else f"--{field.replace('_', '-')}"


def without_http(text: str) -> str:
    return _ABOUT_HTTP.sub("", text)


def reworded(text: str, fields: Collection[str]) -> str:
    """`text`, with options in place of a request's `fields`. What stands in quotes is the user's, and stays."""
    field = "|".join(fields)
    pattern = (
        r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?!\w)"""
        rf"|(?<!meant )(?<!column )(?<!model's )`(?P<named>{field})`"
        rf"|(?:^|(?<=\. ))(?P<blamed>{field})(?=(?:[.\[][\w.\]]+)?: )"
        rf"|`?\b(?P<set>{field})=(?:(?P<flag>true|false)\b`?)?"
        rf"|\b(?P<verb>{'|'.join(_VERBS)})\b"
    )

    def in_command(found: re.Match[str]) -> str:
        if found["flag"]:
            return option(found["set"] if found["flag"] == "true" else f"no_{found['set']}")
        if found["set"]:
            return found[0].removesuffix(f"{found['set']}=") + f"{option(found['set'])} "
        if name := found["named"] or found["blamed"]:
            return option(name)
        return _VERBS.get(found["verb"], found[0])

    return re.sub(pattern, in_command, without_http(text))
