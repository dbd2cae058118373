"""What is done in a person's name: a vote from Slack, and a call with their token."""

from collections import Counter
from itertools import pairwise

from tests.chaos.checker.doubts import SECONDS_OF_AFTERMATH
from tests.chaos.checker.faults import outages
from tests.chaos.checker.kinds import Kind
from tests.chaos.evidence import grouped

# Within this, the provider has not yet answered the first request.
SECONDS_OF_A_RACE = 0.25
SECONDS_TO_CLAIM = 2


def slack(_, calls):
    """A press is one vote, of whoever linked that account, for what its message showed."""
    for call in calls:
        presses = {(f"user:{each['voter']}", each.get("pressed")) for each in call.notes["vote"]}
        voted = call.records["voted"]
        from_slack = [each for each in voted if each["details"].get("via") == "slack"]
        for vote, times in Counter((each["actor"], each["digest"]) for each in from_slack).items():
            if vote not in presses or times > 1:
                yield (
                    Kind.SLACK,
                    f"{call}: {vote} counted {times} times; pressed: {vote in presses}",
                )
        for shown in call.notes["shown as counted"]:
            if not any(each["actor"] == f"user:{shown['voter']}" for each in from_slack):
                yield Kind.SLACK, f"{call}: {shown['voter']} was told of a vote that is not there"


def tokens(evidence, calls):
    """A tool gets a live token of its own user, which nothing keeps or shows."""
    issued = {note["token"]: note for note in evidence.notes("issued")}
    faults = _on_the_way_of_a_token(evidence)
    for call in calls:
        for dispatch in call.dispatches if call.tool == "send_mail" else ():
            # From there to the tool, a slow commit can outlast a token of a few seconds.
            token, at = issued.get(dispatch["token"], {}), call.claimed_at
            if token.get("user") != call.user:
                yield Kind.TOKEN, f"{call}: {call.user}'s ran with a token of {token.get('user')}"
            elif at > token["until"] + SECONDS_TO_CLAIM and not _met(faults, token["until"], at):
                yield (
                    Kind.TOKEN,
                    f"{call}: its token had expired {at - token['until']:.1f} s before",
                )
    for place in evidence.stored.get("tokens", ()):
        yield Kind.TOKEN, f"a token is in {place}"


def refreshes(evidence, _):
    """A refresh token is used again only if a fault may have lost the answer to its first use."""
    faults = _on_the_way_of_a_token(evidence)
    for uses in grouped(evidence.notes("refresh"), "token").values():
        for first, second in pairwise(use["time"] for use in uses):
            is_a_race = second - first < SECONDS_OF_A_RACE
            since = first if is_a_race else first - SECONDS_OF_AFTERMATH
            if not _met(faults, since, second):
                detail = f"was used twice in {second - first:.2f} s"
                yield Kind.REFRESH, f"a refresh token of {uses[0]['user']} {detail}"


def _on_the_way_of_a_token(evidence):
    return [span for span in outages(evidence) if span[2].startswith(("tools", "postgres"))]


def _met(faults, since, until):
    return any(began <= until and since <= ended for began, ended, _ in faults)
