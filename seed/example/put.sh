#!/bin/sh
# Moves inbox/$FILE into sorted/$1. If that name is taken, a number is put in front.
set -eu
mkdir -p "sorted/$1"
target="sorted/$1/$FILE" number=1
while [ -e "$target" ]; do
    number=$((number + 1))
    target="sorted/$1/$number-$FILE"
done
mv "inbox/$FILE" "$target"
