"""What typing and scrolling cost a browser with a short list, run or form, and with a long one.

It measures the main thread's processor time for one act, and the time to the end of its frame.
"""

import argparse
import asyncio
from pathlib import Path
from statistics import median

from playwright.async_api import Browser, Page, async_playwright, expect

from benchmarks.inbox.site import Site
from benchmarks.scratch import run_in_scratch
from benchmarks.table import print_table
from tests.harness.chromium import find_or_fetch

FEW = 100
MANY_ROWS = 1000
ROUNDS = 5
ACTS_A_ROUND = 30

# Each act is followed by a frame. It gives the time from each act to the end of its frame.
_REPEAT = """async ([name, times]) => {
    const search = document.querySelector(".editor textarea, .step-tools input")
        ?? document.querySelector(".search input");
    const scroller = document.querySelector(".run, .editor")?.closest(".scroller")
        ?? document.querySelector(".scroller");
    const acts = {
        type(n) {
            search.value = "order".slice(0, n % 6);
            search.dispatchEvent(new Event("input"));
        },
        scroll(n) {
            scroller.scrollTop = 100 * n;
        },
    };
    const took = [];
    for (let n = 1; n <= times; n++) {
        const started = performance.now();
        acts[name](n);
        await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
        took.push(performance.now() - started);
    }
    return took;
}"""


class Tab:
    def __init__(self, page: Page) -> None:
        self.page = page
        self.work: list[float] = []
        self.frames: list[float] = []

    async def repeat(self, act: str) -> None:
        devtools = await self.page.context.new_cdp_session(self.page)
        await devtools.send("Performance.enable", {"timeDomain": "threadTicks"})

        async def busy() -> float:
            metrics = (await devtools.send("Performance.getMetrics"))["metrics"]
            return next(1000 * each["value"] for each in metrics if each["name"] == "TaskDuration")

        before = await busy()
        self.frames += await self.page.evaluate(_REPEAT, [act, ACTS_A_ROUND])
        self.work.append((await busy() - before) / ACTS_A_ROUND)
        await devtools.detach()


async def compare(browser: Browser, what: str, addresses: dict[int, str], loaded: str) -> None:
    """`loaded` is a selector whose element holds the number of items, once all are there."""
    pages = {}
    for count, address in addresses.items():
        page = pages[count] = await browser.new_page(viewport={"width": 1280, "height": 800})
        await page.goto(address)
        await expect(page.locator(loaded)).to_contain_text(f"{count:,}", timeout=90_000)
        if what == "rows":
            await page.get_by_role("button", name="Edit", exact=True).click()

    rows = []
    typing = f"A keystroke in the {'form' if what == 'rows' else 'filter'}"
    for name, act in [(typing, "type"), ("Scrolling 100 pixels", "scroll")]:
        tabs = [Tab(page) for page in pages.values()]
        for tab in tabs * ROUNDS:
            await tab.repeat(act)
        few, many = (median(tab.work) for tab in tabs)
        slow = sorted(tabs[1].frames)[len(tabs[1].frames) * 95 // 100]
        rows.append(
            [name, f"{few:.1f} ms", f"{many:.1f} ms", f"{many / few:.2f}x", f"{slow:.0f} ms"]
        )
    few, many = [await page.locator("body *").count() for page in pages.values()]
    rows.append(["Elements in the page", few, many, f"{many / few:.2f}x", ""])
    sizes = [f"{count:,} {what}" for count in addresses]
    print_table(["Main thread's time", *sizes, "Ratio", "To the frame, 95th percentile"], rows)
    await asyncio.gather(*(page.close() for page in pages.values()))


async def measure(folder: Path, options: argparse.Namespace) -> None:
    chromium = await asyncio.to_thread(find_or_fetch)
    async with Site(folder, options.reviews) as site, async_playwright() as playwright:
        lists, runs = {}, {}
        sizes = [(FEW, FEW), (options.reviews, options.steps)]
        for owner, (reviews, steps) in zip(("few", "many"), sizes, strict=True):
            lists[reviews] = await site.inbox_of(owner, reviews)
            runs[steps] = await site.run_of(f"{owner}-runner", steps)
        forms = {rows: await site.payment_of(f"payer-{rows}", rows) for rows in (FEW, MANY_ROWS)}
        browser = await playwright.chromium.launch(executable_path=chromium)
        await compare(browser, "reviews", lists, "nav .tally")
        await compare(browser, "steps", runs, ".step-tools")
        await compare(browser, "rows", forms, ".row .summary")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks inbox", description=__doc__)
    parser.add_argument("--reviews", type=int, default=5000, help="that wait, in the long list")
    parser.add_argument("--steps", type=int, default=10_000, help="of the long run")
    options = parser.parse_args()
    if min(options.reviews, options.steps) <= FEW:
        parser.error(f"--reviews and --steps must be over {FEW}")
    run_in_scratch(measure, options)


if __name__ == "__main__":
    main()
