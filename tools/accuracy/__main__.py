import sys

from tools.accuracy.command import main

sys.exit(main())
