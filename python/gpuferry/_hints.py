"""Rewords advice that names the command's flags, for someone who calls Python."""

import re

# The flags that are also arguments here. Any other is the daemon's, or another program's.
_FLAGS = """
    any-order case-time chunks clear clock cupti device duration expect-gpus force framework
    fresh-output gpu group-by history in jobs kernel limit local loop max-age memory min-d2h min-h2d
    no-split offline out parallel peers prices rank-by reads reference remote-program repeats save
    server simulate since sizes skip streams threshold timeout tls-ca tls-name token-file tune
    what-if when-busy"""
_FLAG = re.compile(
    rf"--(?P<name>{'|'.join(_FLAGS.split())})(?![\w-])"
    r"(?:(?P<colon>:)| (?P<value>run|wait|skip|pinned|pageable|host|h100)\b)?"
)
_CLAUSE = re.compile(r"(;\s|\.\s)")
# From here to the end of its clause, a flag belongs to a command that the user is to type.
_COMMAND = re.compile(r"gpuferryd|gpuferry\s|daemon|(?<!\w)'")
# Outside advice, or with no argument of the same name. Those in tables keep their width.
_PHRASES = {
    "--details adds": "Its .details adds",
    "needs --force": "needs force= ",
    "marked by --force": "marked by force= ",
    "fleet check --max-age": "check(max_age=...)",
    "put -- before its command": "pass its command as a list",
    "record with 'gpuferry diagnose -- COMMAND'": "pass a command as a list to record it",
}


def reword_phrases(text: str) -> str:
    for phrase, ours in _PHRASES.items():
        text = text.replace(phrase, ours)
    return text


def _argument(flag: re.Match[str]) -> str:
    name = "in_" if flag["name"] == "in" else flag["name"].replace("-", "_")
    return name + (flag["colon"] or (f'="{flag["value"]}"' if flag["value"] else "="))


def in_python_terms(text: str) -> str:
    """'add --when-busy run' becomes 'add when_busy="run"'."""

    def reword(clause: str) -> str:
        end = command.start() if (command := _COMMAND.search(clause)) else len(clause)
        return _FLAG.sub(_argument, clause[:end]) + clause[end:]

    return "".join(map(reword, _CLAUSE.split(reword_phrases(text))))
