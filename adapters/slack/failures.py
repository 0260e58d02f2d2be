"""What Slack's errors mean for a person, and what to do about each."""

from adapters.slack.transport import Refused, SlackError, Throttled, TokenRefused
from engine.kernel.phrases import Phrase

BOT_TOKEN_REFUSED = Phrase(
    "Slack refused the bot's token. Copy the Bot User OAuth Token (xoxb-…) from the app's OAuth & Permissions page "
    "into SLACK_BOT_TOKEN and restart.",
    "Slack ha rechazado el token del bot. Copia el Bot User OAuth Token (xoxb-…) de la página OAuth & Permissions "
    "de la app en SLACK_BOT_TOKEN y reinicia.",
)
APP_TOKEN_REFUSED = Phrase(
    "Slack refused the app-level token. On the app's Basic Information page, generate one (xapp-…) with the scope "
    "connections:write, put it in SLACK_APP_TOKEN and restart.",
    "Slack ha rechazado el token de la app. En su página Basic Information, genera uno (xapp-…) con el permiso "
    "connections:write, ponlo en SLACK_APP_TOKEN y reinicia.",
)
NO_WAY_IN = Phrase(
    "Slack has no way to reach Relevo. Set SLACK_APP_TOKEN, or else SLACK_SIGNING_SECRET and RELEVO_PUBLIC_URL.",
    "Slack no tiene cómo llegar a Relevo. Define SLACK_APP_TOKEN, o bien SLACK_SIGNING_SECRET y RELEVO_PUBLIC_URL.",
)
SOCKET_MODE_OFF = Phrase(
    "Socket Mode is switched off for this Slack app. Switch it on in the app's settings, under Socket Mode.",
    "Esta app de Slack tiene desactivado Socket Mode. Actívalo en los ajustes de la app, en Socket Mode.",
)
NOT_STORED = Phrase(
    "Messages from Slack cannot be stored just now, and Slack offers them again for only about five minutes. "
    "Check the database and the log.",
    "Ahora no se pueden guardar los mensajes de Slack, que solo los reintenta unos cinco minutos. "
    "Revisa la base de datos y el registro.",
)
NOT_IN_CHANNEL = Phrase(
    "Relevo is not in that Slack channel. Type /invite @Relevo there, or choose another address.",
    "Relevo no está en ese canal de Slack. Escribe /invite @Relevo en él o elige otro destino.",
)
NO_CHANNEL = Phrase(
    "Slack cannot find that channel. Check the address. If the channel is private, type /invite @Relevo there.",
    "Slack no encuentra ese canal. Revisa el destino. Si el canal es privado, escribe /invite @Relevo en él.",
)
ARCHIVED = Phrase(
    "That Slack channel is archived. Unarchive it, or choose another address.",
    "Ese canal de Slack está archivado. Desarchívalo o elige otro destino.",
)
MUTED = Phrase(
    "Relevo may not post in that Slack channel. Ask whoever manages it to allow that, or choose another address.",
    "Relevo no tiene permiso para publicar en ese canal de Slack. Pídeselo a quien lo administre o elige otro destino.",
)
NO_PERSON = Phrase(
    "That Slack account does not exist, is deactivated or cannot be written to. Choose another address.",
    "Esa cuenta de Slack no existe, está desactivada o no admite mensajes. Elige otro destino.",
)
NO_MESSAGES_TAB = Phrase(
    "The Slack app cannot send direct messages. Switch on its Messages Tab in the app's settings, under App Home.",
    "La app de Slack no puede enviar mensajes directos. Activa Messages Tab en los ajustes de la app, en App Home.",
)
NO_THREAD = Phrase(
    "That Slack thread is gone or takes no replies. Choose another thread, or the channel itself.",
    "Ese hilo de Slack ya no existe o no admite respuestas. Elige otro hilo o el propio canal.",
)
MESSAGE_GONE = Phrase(
    "That Slack message was deleted or can no longer be edited. Ask for it again to see the latest.",
    "Ese mensaje de Slack se ha borrado o ya no se puede editar. Vuelve a pedirlo para verlo al día.",
)
FILE_REFUSED = Phrase(
    "This Slack workspace does not take that file. Ask one of its admins about its limits on uploads.",
    "Este espacio de trabajo de Slack no admite ese archivo. Pregunta a quien lo administre por sus límites de subida.",
)
FILE_EMPTY = Phrase(
    "The file is empty, and Slack does not take empty files. Check what should have been in it.",
    "El archivo está vacío y Slack no admite archivos vacíos. Revisa qué debía contener.",
)

REASONS = {
    "not_in_channel": NOT_IN_CHANNEL,
    "channel_not_found": NO_CHANNEL,
    "is_archived": ARCHIVED,
    "restricted_action": MUTED,
    "restricted_action_read_only_channel": MUTED,
    "restricted_action_thread_only_channel": MUTED,
    "posting_to_channel_denied": MUTED,
    "user_not_found": NO_PERSON,
    "user_not_visible": NO_PERSON,
    "user_disabled": NO_PERSON,
    "cannot_dm_bot": NO_PERSON,
    "messages_tab_disabled": NO_MESSAGES_TAB,
    "thread_not_found": NO_THREAD,
    "cannot_reply_to_message": NO_THREAD,
    "restricted_action_thread_locked": NO_THREAD,
    "restricted_action_non_threadable_channel": NO_THREAD,
    "message_not_found": MESSAGE_GONE,
    "cant_update_message": MESSAGE_GONE,
    "edit_window_closed": MESSAGE_GONE,
    "file_uploads_disabled": FILE_REFUSED,
    "file_uploads_except_images_disabled": FILE_REFUSED,
    "file_upload_size_restricted": FILE_REFUSED,
    "file_type_not_allowed": FILE_REFUSED,
    "storage_limit_reached": FILE_REFUSED,
    "not_allowed_token_type": BOT_TOKEN_REFUSED,
}
OUTSIDE_CHANNEL = ("not_in_channel", "channel_not_found")
"""A private channel that we are not in is one that we cannot find."""


def missing_scopes(scopes: str) -> Phrase:
    return Phrase(
        "The Slack app lacks these scopes: {scopes}. Add them on its OAuth & Permissions page and reinstall it.",
        "A la app de Slack le faltan estos permisos: {scopes}. Añádelos en su página OAuth & Permissions "
        "y vuelve a instalarla.",
        scopes=scopes,
    )


def reason_for(error: Refused) -> Phrase:
    """Why a message will never be taken."""
    if error.code == "missing_scope":
        return missing_scopes(error.needed)
    return REASONS.get(error.code) or Phrase(
        "Slack refused the request ({detail}). Check that the app is installed and may post there, then try again.",
        "Slack ha rechazado la petición ({detail}). Comprueba que la app está instalada y puede publicar ahí, "
        "y reinténtalo.",
        detail=error.code,
    )


def fault_for(error: SlackError) -> Phrase:
    """Why the whole channel is not working."""
    match error:
        case TokenRefused():
            return BOT_TOKEN_REFUSED
        case Refused():
            return reason_for(error)
        case Throttled():
            return Phrase(
                "Slack has asked the app to slow down. Wait a moment: it clears by itself.",
                "Slack ha pedido a la app que vaya más despacio. Espera un momento: se resuelve solo.",
            )
    return Phrase(
        "Slack is not answering ({detail}). If it lasts, check the network and SLACK_API_URL.",
        "Slack no responde ({detail}). Si sigue así, revisa la red y SLACK_API_URL.",
        detail=str(error),
    )
