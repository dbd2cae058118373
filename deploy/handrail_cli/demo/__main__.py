import sys
import uuid

import handrail
from handrail import environment
from handrail_cli.demo import agent, guide
from handrail_cli.demo.files import demo_file
from handrail_cli.dev.settings import DEFAULT_USER


def main() -> None:
    # SIGTERM ends this process on the spot, as a crash would. The review keeps waiting, and the
    # next start finds it by the run id kept here.
    kept = demo_file("run-id")
    run_id = (kept.exists() and kept.read_text()) or f"demo-{uuid.uuid4().hex[:8]}"
    kept.write_text(run_id)
    try:
        with handrail.Run(
            "support-desk",
            user_id=environment.read().get("HANDRAIL_USER", DEFAULT_USER),
            run_id=run_id,
            inputs=agent.COMPLAINT,
            on_wait=guide.explain,
        ) as run:
            agent.settle(run, guide.say)
    except handrail.Rejected as rejection:
        guide.say(f"The offer was rejected, so nothing is refunded: {rejection}")
    except handrail.HandrailError as error:
        kept.unlink()
        sys.exit(f"Sample agent: {error}")
    kept.unlink()


if __name__ == "__main__":
    main()
