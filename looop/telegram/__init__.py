"""Telegram, both ways. Like the page, it reads the profile and acts only through requests."""
