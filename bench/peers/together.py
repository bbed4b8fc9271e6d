"""Run commands at the same time: together.py -- COMMAND... -- COMMAND..."""

import os
import sys
from itertools import groupby


def main() -> int:
    groups = groupby(sys.argv[1:], lambda word: word == "--")
    commands = [list(words) for divides, words in groups if not divides]
    children = [os.posix_spawn(words[0], words, os.environ) for words in commands]
    failures = [child for child in children if os.waitpid(child, 0)[1]]
    return len(failures)


if __name__ == "__main__":
    sys.exit(main())
