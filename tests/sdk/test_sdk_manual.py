import ast
import asyncio
import inspect

from tests.harness.manual import examples_in
from tests.sdk.desk import OWNER


async def test_each_example_in_the_manual_refunds_once(desk):
    from tests.sdk import framework_agents as frameworks

    await desk.start("tools")
    sent = []
    names = {
        "user": OWNER,
        "send_refund": lambda order_id, amount: sent.append(amount),
        "redraft": lambda refund, note: refund | {"amount": int(note)},
        "chat_model": frameworks.LangChain(own_tool=False).model,
        "openai_model": frameworks.OpenAIAgents(own_tool=False).model,
        "pydantic_model": frameworks.PydanticAI(own_tool=False).model,
    }

    def execute(example):
        code = compile(example, "sdk.md", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        if inspect.iscoroutine(started := eval(code, names)):
            asyncio.run(started)

    def refunds():
        return len(sent) + len(desk.refunds())

    examples = examples_in("sdk.md", "python") + examples_in("frameworks.md", "python")
    assert len(examples) >= 10
    for example in examples:
        before = refunds()
        running = asyncio.create_task(asyncio.to_thread(execute, example))
        if "EventPublisher" in example:
            await running
            assert len(await desk.events("run-10")) == 1
            continue
        if "run.ask" in example:
            for answer in ("A-1042", 40):
                await desk.decide(reviewed_data=answer)
        if "redraft" in example:
            await desk.decide(approved=False, revise=True, message="40")
        review = await desk.waiting()
        if "ResumeWorker" in example:
            await running
            running = asyncio.create_task(names["worker"].serve())
            await desk.decide(review)
            await desk.events(review.graph_exec_id)
            running.cancel()
            await asyncio.wait([running])
        else:
            if "pause_after" in example:
                # Decided any sooner, the example would not need the half that resumes.
                await desk.events(review.graph_exec_id, "REVIEW")
            await desk.decide(review)
            await running
        assert refunds() == before + 1, example
