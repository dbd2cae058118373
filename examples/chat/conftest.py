import sys
from pathlib import Path

# The app's modules import each other by name, as they do when it runs as a script.
sys.path.append(str(Path(__file__).parent))
