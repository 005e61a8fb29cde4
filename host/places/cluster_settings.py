"""What keeps Ray from reaching out."""

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")


def quiet_environment(host: str) -> dict[str, str]:
    # Given a loopback address, Ray puts the outward one in its place, unless clusters are switched off.
    reaches_out = host not in LOOPBACK_NAMES
    return {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": str(int(reaches_out))}
