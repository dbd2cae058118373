"""The tables, and each target with whether it was met."""

from statistics import median

from benchmarks.gateway.chats import FLOOD, PIECES_A_SECOND, SMALL_WINDOW
from benchmarks.gateway.workloads import BURSTS, FAN_OUT, TRICKLE, USERS
from benchmarks.table import print_table


def comparison(servers, trials, memory):
    titles = [workload.title for workload in trials] + ["KiB an idle socket"] * bool(memory)
    rows = []
    for server in servers:
        mine = [found[server.key] for found in trials.values()]
        cells = [_spread(trial) for trial in mine]
        cells += [f"{memory[server.key]:.1f}"] if memory else []
        rows.append([server.name, *cells])
    client = [f"{median(found['handrail'].client_costs):.1f}" for found in trials.values()]
    rows.append(["The load client, with Handrail", *client, *[""] * bool(memory)])
    print_table(["Server CPU, µs a delivered event", *titles], rows)


def targets(trials, memory, p99):
    rows = []

    def target(title, value, met, unit="x"):
        rows.append([title, f"{value:.2f}{unit}", "met" if met else "**missed**"])

    for workload, factor, peer in (FAN_OUT, 4, "nchan"), (BURSTS, 25, None), (USERS, 7, "node"):
        others = dict(trials.get(workload, {}))
        ours = others.pop("handrail", None)
        if "baseline" in others:
            ratio = others["baseline"].cost / ours.cost
            target(f"{workload.title}: {factor}x cheaper than the baseline", ratio, ratio >= factor)
        if peer in others:
            ratio, name = ours.cost / others[peer].cost, others[peer].server.name
            target(f"{workload.title}: within 1.25x of {name}", ratio, ratio <= 1.25)
        elif others and not peer:
            ratio = min(trial.cost for trial in others.values()) / ours.cost
            target(f"{workload.title}: cheaper than the next best", ratio, ratio > 1)
    if "node" in (trickle := trials.get(TRICKLE, {})):
        ratio = trickle["handrail"].cost / trickle["node"].cost
        target("Events one at a time: no dearer than Node `ws`", ratio, ratio <= 1)
    if memory:
        kib = memory["handrail"]
        target("10,000 idle sockets: at most 30 KiB each", kib, kib <= 30, " KiB")
    if p99:
        alone, beside = p99
        title = f"p99 beside a stalled reader ({beside:.2f} ms): within 1.5x of {alone:.2f} ms"
        target(title, beside / alone, beside <= 1.5 * alone)
    print_table(["Target", "Measured", ""], rows)


def readers(pairs):
    rows = []
    for workload, (ours, theirs) in pairs.items():
        ratio = theirs.cost / ours.cost
        verdict = "met" if ratio >= 1.3 else "**missed**"
        rows.append([workload.title, _spread(ours), _spread(theirs), f"{ratio:.2f}x", verdict])
    titles = ["Our reader", "rstream's consumer", "Ours is cheaper by", "Target: 1.3x"]
    print_table(["Handrail's CPU, µs an event", *titles], rows)


def chats(trials):
    rows = []
    for size, entrants in trials.items():
        for trial in entrants:
            carried = 1e6 / trial.cost / PIECES_A_SECOND
            ratio = entrants[-1].cost / trial.cost
            figures = f"{median(trial.rates):,.0f}", _spread(trial), f"{carried:,.0f}"
            rows.append([f"{trial.server.name}, {size:,} chats", *figures, f"{ratio:.2f}x"])
    titles = [
        "Pieces a second",
        "CPU, µs a piece",
        "Chats a core, at that cost",
        "Against the peer",
    ]
    print_table([f"Chats at {PIECES_A_SECOND} pieces a second", *titles], rows)


def flood(delays):
    rows = []
    for name, found in delays.items():
        ratio = median(found) / median(delays["Other events"])
        spread = f"{median(found):.1f} ({min(found):.1f} to {max(found):.1f})"
        rows.append([name, spread, f"{ratio:.2f}x"])
    titles = ["Delay of another user's event, ms", "Against other events"]
    print_table([f"Behind a flood of {FLOOD:,}", *titles], rows)


def finished(readings):
    rows = [[f"{n:,}", f"{mib:.1f}", f"{text:,.0f}"] for n, (mib, text) in readings.items()]
    print_table([f"Finished chats, with a window of {SMALL_WINDOW}", "MiB", "Bytes of text"], rows)


def scaling(costs):
    rows = [
        [name, f"{few:.1f}", f"{many:.1f}", f"{many / few:.2f}"]
        for name, (few, many) in costs.items()
    ]
    print_table(["Handrail's CPU, µs", "1,000 sockets", "10,000 sockets", "Ratio"], rows)


def _spread(trial):
    return f"{trial.cost:.1f} ({min(trial.costs):.1f} to {max(trial.costs):.1f})"
