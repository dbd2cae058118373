"""A tip, which a policy allows at once, and which no browser watches."""

from tests.chaos.calls import UsersCall

GUESTS = [f"guest-{number}" for number in range(50)]


class Tip(UsersCall):
    tool = "tip"

    def __init__(self, client, number, seed):
        super().__init__(client, number, seed, GUESTS)
        self.arguments = {"order": self.order}

    async def review(self, id):
        """Nobody is asked."""
