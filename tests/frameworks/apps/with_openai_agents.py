import shop
import tracing  # noqa: F401
from agents import Agent, Runner, function_tool
from openinference.instrumentation import using_metadata
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

tools = [function_tool(shop.lookup_order), function_tool(shop.check_stock)]
tools.append(function_tool(shop.refund, needs_approval=True))

OpenAIAgentsInstrumentor().instrument()  # in place of the upload to OpenAI
agent = Agent(name="support", model="gpt-4o", tools=tools)


def ask(request, history):
    messages = [*history, {"role": "user", "content": request}]
    with using_metadata({"prompt_version": "v7"}):
        result = Runner.run_sync(agent, messages)
    return result.to_input_list()


shop.drive(ask)
