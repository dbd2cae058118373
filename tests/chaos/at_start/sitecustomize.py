"""Python runs this before a service whose PYTHONPATH names this folder."""

import os
import sys
import traceback

if "serve" in sys.orig_argv:
    try:
        from tests.chaos import guards

        guards.remove(os.environ["CHAOS_WITHOUT"].split(), sys.orig_argv)
    except Exception:
        # Python would only warn, and the run would pass with the guard in place.
        traceback.print_exc()
        os._exit(1)
