"""Running the review service as a process."""

from handrail.service.server import run_service
from handrail_review.app import create_app
from handrail_review.settings import ReviewSettings


def serve(host: str, port: int) -> None:
    run_service("review", create_app, ReviewSettings.from_environment(), host, port)
