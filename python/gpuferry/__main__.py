"""`python -m gpuferry` is the command, for an environment whose programs are not on the PATH."""

import os
import sys

from ._errors import Error
from ._installed import need_command

try:
    program = need_command("this")
except Error as error:
    print(f"error: {error}", file=sys.stderr)
    sys.exit(2)
os.execv(program, [program, *sys.argv[1:]])
