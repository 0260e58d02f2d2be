"""What is watched for in the mailbox, and which mails have been used."""

from sqlmodel import Field, SQLModel

from storage.tables.columns import big, serial


class MailWatch(SQLModel, table=True):
    __tablename__ = "mail_watch"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: int = serial()
    key: str = Field(unique=True)
    sender: str | None = None
    subject: str | None = None
    containing: str | None = None
    since: float
    numbering: str = ""
    """The mailbox's numbering under which `last_uid` holds."""
    last_uid: int = big(default=0)


class MailUse(SQLModel, table=True):
    __tablename__ = "mail_use"

    digest: str = Field(primary_key=True)
    taker: str = Field(primary_key=True)
    at: float = Field(index=True)
