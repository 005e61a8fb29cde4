"""How long a battery lasts."""

from host.records.errors import InputError


def battery_hours(
    *, capacity_mah: float, inferences_per_s: float, sleep_ma: float, active_ma: float, latency_ms: float
) -> float:
    """The chip draws `active_ma` during each inference and `sleep_ma` in between."""
    duty = inferences_per_s * latency_ms / 1000
    if duty > 1:
        raise InputError(f"{inferences_per_s:g} inferences of {latency_ms:g} ms do not fit into a second")
    mean_ma = duty * active_ma + (1 - duty) * sleep_ma
    if not (min(capacity_mah, mean_ma) > 0 and min(duty, sleep_ma, active_ma) >= 0):
        raise InputError("a battery estimate needs a capacity and a mean current above 0, and nothing below it")
    return capacity_mah / mean_ma
