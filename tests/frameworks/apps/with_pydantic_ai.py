import shop
import tracing  # noqa: F401
from pydantic_ai import Agent, DeferredToolRequests, Tool

tools = [shop.lookup_order, shop.check_stock, Tool(shop.refund, requires_approval=True)]

Agent.instrument_all()
agent = Agent("openai-chat:gpt-4o", name="support", metadata={"prompt_version": "v7"}, tools=tools)


def ask(request, history):
    outputs = [str, DeferredToolRequests]
    return agent.run_sync(request, message_history=history, output_type=outputs).all_messages()


shop.drive(ask)
