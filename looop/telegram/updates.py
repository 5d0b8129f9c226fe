"""What Telegram tells a bot, as far as looop reads it."""

from pydantic import BaseModel, Field


class User(BaseModel):
    id: int
    first_name: str = ""
    username: str = ""


class Chat(BaseModel):
    id: int
    type: str


class Message(BaseModel):
    message_id: int
    chat: Chat
    sender: User | None = Field(default=None, alias="from")
    text: str = ""
    reply_to_message: "Message | None" = None

    def is_in_private_with(self, user: User) -> bool:
        return self.chat.type == "private" and self.chat.id == user.id


class Tap(BaseModel):
    """A press of a button. A client can send any `data`, also one that no button of that message has."""

    id: str
    sender: User = Field(alias="from")
    message: Message | None = None
    data: str = ""


class Update(BaseModel):
    update_id: int
    message: Message | None = None
    tap: Tap | None = Field(default=None, alias="callback_query")
