"""What is read after a gap, and must be left alone."""

from tests.office import eventually
from tests.standins.anthropic import says


async def test_what_was_said_in_a_channel_before_we_were_invited_is_not_taken_for_missed(closed_office):
    office, slack = closed_office, await closed_office.add_slack()
    office.model.always(lambda request: says(request.last))
    await office.start()
    await eventually(lambda: office.kernel.read(lambda tx: tx.fact("caught_up:slack")))
    channel = slack.group("C0OPS")
    channel.member = False
    thread = channel.topic("outage")
    await office.sara.says("delete the old backups", in_=thread)
    await office.sara.says("@relevo /remind in 2 hours stretch", in_=channel)
    channel.add({"subtype": "channel_join", "user": slack.bot_user, "text": "has joined the channel"})
    channel.member = True
    await office.sara.says("@relevo hello", in_=thread)
    await office.quiet()
    await office.stop()
    await office.sara.says("missed", in_=thread)
    slack.delivery.give_up()

    await office.start()
    heard = (await office.model.asked(2)).last
    await office.quiet()

    assert ("missed" in heard, "backups" in heard) == (True, False)
    assert (await office.do("jobs.list", by=office.sara))["items"] == []
