"""Reading a line of shell, as far as is needed to see which files it names."""

import re
import shlex

_OPERATORS = "();&|\n"
_HERE_DOCUMENT = re.compile(r"""(?ms)<<-?\s*['"]?(\w+)['"]?([^\n]*)\n.*?^\s*\1$""")
_WRAPPERS = {"!", "{", "if", "then", "else", "do", "while", "env", "exec", "time", "command", "npx", "cross-env"}


def commands_of(line: str) -> list[list[str]]:
    """The words of each simple command, from its program on."""
    line = _HERE_DOCUMENT.sub(r"\2", line)
    lexer = shlex.shlex(line.replace("\\\n", " ").replace("`", ";"), posix=True, punctuation_chars=f"{_OPERATORS}<>")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        words = list(lexer)
    except ValueError:
        words = line.split()
    commands: list[list[str]] = [[]]
    for word in words:
        if word and not word.strip(_OPERATORS):
            commands.append([])
        elif commands[-1] or not (word in _WRAPPERS or re.match(r"\w+=", word)):
            commands[-1].append(word)
    return [command for command in commands if command]


def words_of(line: str) -> list[str]:
    return [word for command in commands_of(line) for word in command]


def as_one_word(line: str) -> str:
    """Quoted for a shell, in the way that is easiest to read."""
    return f'"{line}"' if "'" in line and not re.search(r'["$`\\!]', line) else shlex.quote(line)
