"""The detached process that carries out one agenda on GitHub."""
