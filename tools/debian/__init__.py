"""Builds the Debian packages and tries them, and the Dockerfile, in throwaway Debian roots.

__main__     the command line, and the order of the steps
checks       building the packages, and each check of them
suite        the roots that those start from
dockerfile   reading the Dockerfile, and running its commands in roots
root         running a command in a root
lifecycle.sh a cluster's way from release 0.1.0 to the packages, and out again
program.sh   the program's package without a server

It needs only the standard library, debootstrap and util-linux.
"""
