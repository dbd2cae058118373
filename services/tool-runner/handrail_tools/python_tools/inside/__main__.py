"""A worker: `python -m handrail_tools.python_tools.inside SOCKET`."""

import gc
import sys

if __name__ == "__main__":
    # Imports leave little garbage, and looking for it would add an eighth to a worker's start.
    gc.disable()
    from handrail_tools.python_tools.inside.main import main

    gc.freeze()
    gc.enable()
    main(int(sys.argv.pop()))
