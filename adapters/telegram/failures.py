"""What Telegram's errors mean for a person, and what to do about each."""

from datetime import timedelta

from telegram.error import Conflict, InvalidToken, RetryAfter, TelegramError

from engine.kernel.phrases import Phrase

TOKEN_REFUSED = Phrase(
    "Telegram refused the bot's token. Get the current one from @BotFather, put it in TELEGRAM_BOT_TOKEN and restart.",
    "Telegram ha rechazado el token del bot. Pide el actual a @BotFather, ponlo en TELEGRAM_BOT_TOKEN y reinicia.",
)
ANOTHER_READER = Phrase(
    "Another program is reading this Telegram bot's messages. Stop it, or give each one its own bot.",
    "Otro programa está leyendo los mensajes de este bot de Telegram. Detenlo o usa un bot para cada uno.",
)
BLOCKED = Phrase(
    "That person has blocked the bot on Telegram. Ask them to unblock it and press Start.",
    "Esa persona ha bloqueado el bot en Telegram. Pídele que lo desbloquee y pulse Iniciar.",
)
NEVER_STARTED = Phrase(
    "That person has never written to the bot on Telegram. Ask them to open it and press Start.",
    "Esa persona nunca ha escrito al bot en Telegram. Pídele que lo abra y pulse Iniciar.",
)
DELETED = Phrase(
    "That Telegram account or group has been deleted. Choose another address.",
    "Esa cuenta o ese grupo de Telegram ya no existe. Elige otro destino.",
)
REMOVED = Phrase(
    "The bot is no longer in that Telegram group. Add it again, or choose another address.",
    "El bot ya no está en ese grupo de Telegram. Vuelve a añadirlo o elige otro destino.",
)
MUTED = Phrase(
    "The bot may not post that in this Telegram group. Ask a group admin to allow it.",
    "El bot no tiene permiso para publicar eso en ese grupo de Telegram. Pídeselo a quien lo administre.",
)
NO_CHAT = Phrase(
    "Telegram cannot find that chat. Check the address. A person must write to the bot first, and a group must add it.",
    "Telegram no encuentra ese chat. Revisa el destino. Si es una persona, tiene que escribir antes al bot; "
    "si es un grupo, hay que añadirlo.",
)
NO_TOPIC = Phrase(
    "That Telegram topic no longer exists. Choose another topic, or the group itself.",
    "Ese tema de Telegram ya no existe. Elige otro tema o el propio grupo.",
)
TOPIC_CLOSED = Phrase(
    "That Telegram topic is closed. Ask a group admin to reopen it, or choose another.",
    "Ese tema de Telegram está cerrado. Pide a quien administre el grupo que lo reabra o elige otro.",
)
MESSAGE_GONE = Phrase(
    "That Telegram message was deleted or can no longer be edited. Ask for it again to see the latest.",
    "Ese mensaje de Telegram se ha borrado o ya no se puede editar. Vuelve a pedirlo para verlo al día.",
)
FILE_TOO_BIG = Phrase(
    "The file is over the 50 MB that a Telegram bot can send. Ask for a smaller one, or for it in parts.",
    "El archivo supera los 50 MB que puede enviar un bot de Telegram. Pide uno más pequeño o por partes.",
)
FILE_EMPTY = Phrase(
    "The file is empty, and Telegram does not take empty files. Check what should have been in it.",
    "El archivo está vacío y Telegram no admite archivos vacíos. Revisa qué debía contener.",
)

# The Bot API has no error codes beyond the HTTP status: its descriptions are all there is to go on.
REASONS = {
    "blocked by the user": BLOCKED,
    "initiate conversation": NEVER_STARTED,
    "deactivated": DELETED,
    "chat was deleted": DELETED,
    "kicked": REMOVED,
    "not a member": REMOVED,
    "rights": MUTED,
    "chat_write_forbidden": MUTED,
    "chat not found": NO_CHAT,
    "peer_id_invalid": NO_CHAT,
    "thread not found": NO_TOPIC,
    "topic_deleted": NO_TOPIC,
    "topic_closed": TOPIC_CLOSED,
    "message to edit not found": MESSAGE_GONE,
    "can't be edited": MESSAGE_GONE,
    "too big": FILE_TOO_BIG,
    "must be non-empty": FILE_EMPTY,
}


def says(error: TelegramError, words: str) -> bool:
    return words in error.message.lower()


def known_reason(error: TelegramError) -> Phrase | None:
    return next((reason for words, reason in REASONS.items() if says(error, words)), None)


def reason_for(error: TelegramError) -> Phrase:
    """Why a message will never be taken."""
    return known_reason(error) or Phrase(
        "Telegram refused the message ({detail}). Check that the bot can post there, then try again.",
        "Telegram ha rechazado el mensaje ({detail}). Comprueba que el bot puede publicar ahí y reinténtalo.",
        detail=error.message,
    )


def fault_for(error: TelegramError) -> Phrase:
    """Why the whole channel is not working."""
    match error:
        case InvalidToken():
            return TOKEN_REFUSED
        case Conflict():
            return ANOTHER_READER
        case RetryAfter():
            return Phrase(
                "Telegram has asked the bot to slow down. Wait a moment: it clears by itself.",
                "Telegram ha pedido al bot que vaya más despacio. Espera un momento: se resuelve solo.",
            )
    return Phrase(
        "Telegram is not answering ({detail}). If it lasts, check the network and TELEGRAM_API_ROOT.",
        "Telegram no responde ({detail}). Si sigue así, revisa la red y TELEGRAM_API_ROOT.",
        detail=error.message,
    )


def wait_s(error: RetryAfter) -> float:
    wait = error.retry_after
    return wait.total_seconds() if isinstance(wait, timedelta) else wait
