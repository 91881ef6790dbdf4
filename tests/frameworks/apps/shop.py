"""The tools that every framework's agent has, and the loop that drives it."""

import sys
import traceback


def lookup_order(order_id: str) -> str:
    """Look up an order."""
    return f"order {order_id} has shipped"


def check_stock(sku: str) -> str:
    """Count what is in stock."""
    raise RuntimeError(f"the stock of {sku} cannot be read")


def refund(order_id: str) -> str:
    """Refund an order."""
    return f"order {order_id} is refunded"


def drive(ask):
    """Give `ask` each argument as a request. The last continues the first one's chat."""
    *requests, follow_up = sys.argv[1:]
    histories = []
    for request in requests:
        try:
            histories.append(ask(request, []))
        except Exception:
            traceback.print_exc(limit=0)
    ask(follow_up, histories[0])
