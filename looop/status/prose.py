"""Making sentences of clauses."""


def joined(clauses: list[str]) -> str:
    return f"{', '.join(clauses[:-1])} and {clauses[-1]}" if len(clauses) > 1 else "".join(clauses)


def sentence(clause: str) -> str:
    """A name keeps its case."""
    first = clause[:1].upper() if clause.partition(" ")[0] in ("the", "a", "it", "its", "that", "you") else clause[:1]
    return first + clause[1:] + ("" if clause.rstrip('"').endswith((".", "!", "?")) else ".")
