import pytest

from looop.host import files
from looop.model.actions import AskHuman
from looop.model.asks import Question
from looop.store import asks, chat, records
from looop.telegram.api import Bot
from looop.telegram.conversation import Conversation
from tests.support.landing import Landings
from tests.support.loop import shell
from tests.support.telegram import OWNER, TOKEN, BotApi


class Chat:
    """A paired profile, whose chat is driven in this process."""

    def __init__(self, loop, api):
        self.loop, self.api = loop, api
        self.pairing = chat.Pairing(api=api.url, token=TOKEN, bot="my_looop_bot", user_id=OWNER["id"], user_name="Ann")
        files.write(loop.profile.pairing, records.dump(self.pairing))
        self.bot = Bot(api.url, TOKEN)
        self.restart()

    def restart(self):
        self.conversation = Conversation(self.loop.profile, self.pairing, self.bot)

    def hear(self):
        if self.conversation.may_poll:
            self.conversation.receive(self.conversation.poll(0))

    def flush(self):
        while self.conversation.send():
            pass

    def settle(self):
        """All that follows from what the person has done so far."""
        self.hear()
        self.loop.tick()
        self.loop.session.alert_sender.wait(30)
        self.flush()

    def card_for(self, decision):
        self.loop.then(decision)
        self.loop.tick(force=True)
        self.settle()
        return self.api.cards[-1]

    def approval(self, cmd="echo ran >> ran", **notes):
        return self.card_for(shell(cmd, **notes))

    def question(self, text="Which colour?", options=("red", "blue")):
        return self.card_for({"action": "ask_human", "question": text, "options": list(options)})

    def open_questions(self, count, since=0):
        for number in range(since, since + count):
            ask = Question(ts=number, action=AskHuman(question=f"Question {number}?")).named()
            files.write(asks.path_of(self.loop.profile, ask.id), records.dump(ask), sync=False)

    @property
    def troubles(self):
        return "\n".join(f"{each.message}; {each.fix}" for each in chat.troubles(self.loop.profile))

    @property
    def replies(self):
        """The journal's lines for what was done from the chat."""
        return [line for line in self.loop.journal if line.endswith("— by Ann (id 42) on Telegram")]


@pytest.fixture
def api():
    api = BotApi()
    yield api
    api.close()


@pytest.fixture
def paired(loop, api):
    paired = Chat(loop, api)
    yield paired
    paired.bot.close()


@pytest.fixture
def main(loop, sandboxed):
    return Landings(loop)
