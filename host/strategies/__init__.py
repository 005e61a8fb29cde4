"""The strategies. A new one is a subclass of Strategy, and a line here."""

from host.strategies.generational import Generational
from host.strategies.random_search import RandomSearch
from host.strategies.steady import Steady
from host.strategies.strategy import Strategy

STRATEGIES: dict[str, type[Strategy]] = {
    "steady": Steady,
    "generational": Generational,
    "random": RandomSearch,
}
