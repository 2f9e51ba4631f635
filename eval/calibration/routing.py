"""TRANSITION: until no file imports this."""

from surespan.calibration.routing import Curve, RoutingGoal, choose_routing

__all__ = ["Curve", "RoutingGoal", "choose_routing"]
