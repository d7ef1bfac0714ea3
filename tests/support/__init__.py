"""Real servers, a receiver, a proxy and the outboxd binary, for tests and benchmarks. Nothing here needs pytest."""

from .database import Database, Message, StatusRow, Transaction
from .engines import ENGINES, Engine
from .lab import Lab
from .outboxd import Outboxd, Relay, Result
from .ports import Port
from .proxy import Fault, Packet, Proxy
from .receiver import DROP, HANG, Receiver, Reply, Request
from .servers import Server
from .tls import Authority, Certificate
from .waiting import stays_true, wait_until

__all__ = [
    "DROP",
    "ENGINES",
    "HANG",
    "Authority",
    "Certificate",
    "Database",
    "Engine",
    "Fault",
    "Lab",
    "Message",
    "Outboxd",
    "Packet",
    "Port",
    "Proxy",
    "Receiver",
    "Relay",
    "Reply",
    "Request",
    "Result",
    "Server",
    "StatusRow",
    "Transaction",
    "stays_true",
    "wait_until",
]
