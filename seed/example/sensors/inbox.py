#!/usr/bin/env python3
# looop:watch=inbox
"""The next file in the inbox. Its inode tells it from an earlier file of the same name."""

import json
import os

names = sorted(name for name in os.listdir("inbox") if not name.startswith("."))
first = None
if names:
    name, lowercase = names[0], names[0].lower()
    inode = os.lstat(f"inbox/{name}").st_ino
    first = {"name": name, "lowercase": lowercase, "suffix": os.path.splitext(lowercase)[1], "inode": inode}
print(json.dumps({"signal": {"next": first}, "detail": {"waiting": len(names)}}))
