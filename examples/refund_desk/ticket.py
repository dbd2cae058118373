"""The command line that the four agents share."""

import argparse
import uuid


def read_ticket(with_model=True):
    parser = argparse.ArgumentParser(description="Handle one request for a refund.")
    parser.add_argument("--user", default="alice", help="whom the agent works for")
    parser.add_argument("--order", default="A-1042")
    parser.add_argument("--amount", type=int, default=100, help="over 500 needs two in finance")
    parser.add_argument("--run-id", default=f"ticket-{uuid.uuid4().hex[:8]}")
    if with_model:
        parser.add_argument("--model", help="a real model's name; by default a script stands in")
    ticket = parser.parse_args()
    ticket.look_up = {"order_id": ticket.order}
    ticket.refund = {"order_id": ticket.order, "amount": ticket.amount}
    ticket.request = f"Please refund {ticket.amount} dollars of order {ticket.order}."
    return ticket


def announce(review):
    print(f"Run {review.graph_exec_id} waits for review {review.node_exec_id}", flush=True)
