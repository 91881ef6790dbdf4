import shop
import tracing  # noqa: F401
from langchain.agents import create_agent
from langgraph.types import interrupt
from openinference.instrumentation.langchain import LangChainInstrumentor


def refund(order_id: str) -> str:
    """Refund an order, once a person agrees."""
    return shop.refund(order_id) if interrupt("Refund it?") else "not refunded"


tools = [shop.lookup_order, shop.check_stock, refund]

LangChainInstrumentor().instrument()
agent = create_agent("openai:gpt-4o", tools, name="support")


def ask(request, history):
    messages = [*history, {"role": "user", "content": request}]
    state = agent.invoke({"messages": messages}, {"metadata": {"prompt_version": "v7"}})
    return state["messages"]


shop.drive(ask)
