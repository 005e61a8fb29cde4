"""A detector's figures in words, tables and plots."""

from host.records.display import BLUE, RED, ROOMY, Card, Chart, Listing, axis, chart, tip
from host.records.score import Figures
from host.tasks.intervals import interval_words

ALARMS_TO_SHOW_A_RATE = 3  # none in T hours shows that there are fewer than 3 / T an hour
LITTLE_SOUND_HOURS = 0.25
SHOWN_PLACES = 20
TICKS = [0, 0.5, 1, 2, 5, 10, 30, 100, 300, 1000]


def verdict(figures: Figures) -> str:
    interval = interval_words(figures["false_alarm_interval"], ".3g")
    alarms = f"{figures['false_alarms_per_hour']:.3g} false alarms an hour ({interval}) in {figures['hours']:.3g} hours"
    if not figures["events"]:
        return f"{alarms} without any event"
    interval = interval_words(figures["confidence_interval"], ".1%")
    words = [f"{figures['missed_share']:.1%} of {figures['events']:,} events missed ({interval})"]
    if figures["missed_share_in_noise"] is not None:
        words.append(f"{figures['missed_share_in_noise']:.1%} in noise")
    words.append(alarms)
    if figures["delay_ms"] is not None:
        words.append(f"median delay {figures['delay_ms']:.0f} ms")
    return "; ".join(words)


def cards(part: str, figures: Figures) -> list[Card]:
    note = interval_words(figures["confidence_interval"], ".1%")
    if "false_alarms" not in figures:
        return [Card(title=f"{part}: missed when varied", value=f"{figures['missed_share']:.1%}", note=note)]
    shown = [Card(title=f"{part}: missed", value=f"{figures['missed_share']:.1%}", note=note)]
    if figures["missed_share_in_noise"] is not None:
        value = f"{figures['missed_share_in_noise']:.1%}"
        shown.append(Card(title=f"{part}: missed in noise", value=value, note="10 dB below the event"))
    note = interval_words(figures["false_alarm_interval"], ".3g")
    shown.append(
        Card(title=f"{part}: false alarms an hour", value=f"{figures['false_alarms_per_hour']:.3g}", note=note)
    )
    if figures["delay_ms"] is not None:
        shown.append(Card(title="Delay", value=f"{figures['delay_ms']:.0f} ms", note="median, after the event's end"))
    return shown


def remarks(figures: Figures) -> list[str]:
    wanted, hours = figures["wanted_false_alarms_per_hour"], figures["hours"]
    least, most = figures["false_alarm_interval"]
    add = f"Add {figures['what_to_add']}."
    if least > wanted:
        return [f"It raises false alarms more often than the {wanted:g} an hour that it was made for. {add}"]
    if most <= wanted:
        return []
    if hours >= ALARMS_TO_SHOW_A_RATE / wanted:
        return [f"These {hours:.3g} hours fit a rate of {wanted:g} an hour, and would also fit up to {most:.3g}."]
    remark = (
        f"{hours:.3g} hours are too few to show that false alarms stay within {wanted:g} an hour: that takes "
        f"{ALARMS_TO_SHOW_A_RATE / wanted:.3g} hours or more. They show only that there are fewer than {most:.3g}."
    )
    if hours < LITTLE_SOUND_HOURS:
        return [f"{remark} With so little that must not trigger, expect many more false alarms in use. {add}"]
    return [f"{remark} Evaluating it on longer recordings settles that."]


def places(figures: Figures) -> list[Listing]:
    shown = []
    for title, key in (("False alarms", "false_alarm_places"), ("Missed events", "missed_events")):
        places = figures[key]
        rows = [[place["file"], _clock_time(place["time_s"]), place["label"]] for place in places[:SHOWN_PLACES]]
        if rows:
            title = f"{title}, the first {SHOWN_PLACES}" if len(places) > SHOWN_PLACES else title
            shown.append(Listing(title=title, headings=["File", "Time", "Label"], rows=rows))
    return shown


def trade_off_chart(figures: Figures) -> Chart:
    alarms = ROOMY | {"type": "symlog"}
    encoding = {
        "x": axis(
            "false_alarms_per_hour", "False alarms an hour", scale=alarms, axis={"values": TICKS, "format": "~g"}
        ),
        "y": axis("missed_share", "Events missed", scale=ROOMY | {"zero": True}, axis={"format": "~%"}),
        "tooltip": [
            tip("threshold", "Threshold", "d"),
            tip("missed_share", "Events missed", ".1%"),
            tip("false_alarms_per_hour", "False alarms an hour", ".3~r"),
        ],
    }
    line = {
        "mark": {"type": "line", "color": BLUE, "point": {"color": BLUE}},
        "encoding": encoding | {"order": {"field": "threshold"}},
    }
    chosen = {
        "transform": [{"filter": {"field": "threshold", "equal": figures["threshold"]}}],
        "mark": {"type": "circle", "color": RED, "size": 160, "opacity": 1},
        "encoding": encoding,
    }
    title = "Other thresholds on the test part; the model's own is red"
    return chart(title, figures["curve"], layer=[line, chosen], width=420, height=260)


def _clock_time(time_s: float) -> str:
    minutes, seconds = divmod(round(time_s, 1), 60)
    return f"{minutes:.0f}:{seconds:04.1f}"
