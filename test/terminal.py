"""Runs status on a terminal of 80 by 24."""

import contextlib
import fcntl
import os
import pty
import re
import struct
import termios

ROWS, COLUMNS = 24, 80
CLEAR = "\033[H\033[2J"


def run_on_terminal(site, *arguments):
    """Gives the output up to its end, or up to the second clearing of the screen."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
    site.start("status", "--sample=0", *arguments, stdout=theirs)
    os.close(theirs)
    output = ""
    with contextlib.suppress(OSError):
        while output.count(CLEAR) < 2 and (chunk := os.read(ours, 65536)):
            output += chunk.decode()
    os.close(ours)
    return output


def rows_of(output):
    lines = re.sub(r"\033\[\dm", "", output).split("\r\n")
    return [line[at : at + COLUMNS] for line in lines for at in range(0, len(line) or 1, COLUMNS)]
