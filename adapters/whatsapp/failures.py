"""What Meta's error codes mean for a person, and what to do about each."""

from adapters.whatsapp.transport import GraphError
from engine.kernel.phrases import Phrase

WINDOW_CLOSED = 131047
INVALID_PARAMETER = 100
NO_SUCH_OBJECT_SUBCODE = 33
TOO_FAST_FOR_ONE_PERSON = 131056
ONE_PERSON_EVERY_S = 6.0
"""The pace that Meta allows towards one person once a burst is spent."""

THROTTLED = frozenset({4, 80007, 130429, TOO_FAST_FOR_ONE_PERSON})
OUT_OF_SERVICE = frozenset({None, 1, 2, 131000, 131016, 131057, 133004})
CREDENTIALS = frozenset({0, 3, 10, 102, 190, 131005, *range(200, 300)})
TEMPLATES = frozenset(range(132000, 132100))
MARKETING_LIMITS = frozenset({130472, 131049, 131050, 131063})

TOKEN_REFUSED = Phrase(
    "Meta refused the WhatsApp token. Create a system user's token with the whatsapp_business_messaging and "
    "whatsapp_business_management permissions, put it in WHATSAPP_TOKEN and restart.",
    "Meta ha rechazado el token de WhatsApp. Crea uno de usuario del sistema con los permisos "
    "whatsapp_business_messaging y whatsapp_business_management, ponlo en WHATSAPP_TOKEN y reinicia.",
)
WRONG_SECRET = Phrase(
    "WHATSAPP_APP_SECRET is not the secret of the token's app, so incoming messages would be refused. "
    "Copy it from App settings > Basic, and restart.",
    "WHATSAPP_APP_SECRET no es la clave secreta de la app del token, así que se rechazarían los mensajes entrantes. "
    "Cópiala de Configuración de la app > Básica y reinicia.",
)
WRONG_PHONE_ID = Phrase(
    "Meta finds no such number for this token. WHATSAPP_PHONE_ID is the Phone number ID under WhatsApp > API Setup, "
    "not the phone number. Correct it and restart.",
    "Meta no encuentra ese número para este token. WHATSAPP_PHONE_ID es el identificador que aparece en WhatsApp > "
    "Configuración de la API, no el teléfono. Corrígelo y reinicia.",
)
RESTRICTED = Phrase(
    "Meta has restricted this WhatsApp account. WhatsApp Manager says why, and how to ask for a review.",
    "Meta ha restringido esta cuenta de WhatsApp. En el Administrador de WhatsApp verás el motivo y cómo recurrirlo.",
)
UNPAID = Phrase(
    "Meta cannot bill this WhatsApp account. Add or update its payment method in WhatsApp Manager.",
    "Meta no puede cobrar a esta cuenta de WhatsApp. Añade o actualiza el método de pago en el Administrador de "
    "WhatsApp.",
)
UNREGISTERED = Phrase(
    "The WhatsApp number is not ready to send. Register it and have its display name approved in WhatsApp Manager.",
    "El número de WhatsApp aún no puede enviar. Regístralo y haz que aprueben su nombre en el Administrador de "
    "WhatsApp.",
)
UNREACHABLE = Phrase(
    "WhatsApp cannot reach that person. Check the number, and ask them to update WhatsApp and write to us.",
    "WhatsApp no puede contactar con esa persona. Revisa el número y pídele que actualice WhatsApp y nos escriba.",
)
NOT_A_TEST_RECIPIENT = Phrase(
    "Meta's test number writes only to the numbers on its list. Add this one under WhatsApp > API Setup.",
    "El número de prueba de Meta solo escribe a los números de su lista. Añade este en WhatsApp > Configuración de "
    "la API.",
)
OURSELVES = Phrase(
    "That is Relevo's own WhatsApp number. Choose another address.",
    "Ese es el propio número de WhatsApp de Relevo. Elige otro destino.",
)
WRONG_COUNTRY = Phrase(
    "Meta does not let this WhatsApp account write to that country. Reach that person on another channel.",
    "Meta no permite que esta cuenta de WhatsApp escriba a ese país. Contacta con esa persona por otro canal.",
)
FILE_REFUSED = Phrase(
    "WhatsApp did not accept the file. Ask for it as a PDF, or on another channel.",
    "WhatsApp no ha aceptado el archivo. Pídelo en PDF o por otro canal.",
)
FILE_TOO_BIG = Phrase(
    "The file is over the 100 MB that WhatsApp takes. Ask for a smaller one, or for it in parts.",
    "El archivo supera los 100 MB que admite WhatsApp. Pide uno más pequeño o por partes.",
)
FILE_EMPTY = Phrase(
    "The file is empty, and WhatsApp does not take empty files. Check what should have been in it.",
    "El archivo está vacío y WhatsApp no admite archivos vacíos. Revisa qué debía contener.",
)

ACCOUNT_FAULTS: dict[int | None, Phrase] = {
    368: RESTRICTED,
    131031: RESTRICTED,
    131048: RESTRICTED,
    131042: UNPAID,
    131037: UNREGISTERED,
    131045: UNREGISTERED,
    133010: UNREGISTERED,
}
REASONS: dict[int | None, Phrase] = {
    130497: WRONG_COUNTRY,
    131021: OURSELVES,
    131026: UNREACHABLE,
    131030: NOT_A_TEST_RECIPIENT,
    131052: FILE_REFUSED,
    131053: FILE_REFUSED,
}


def setup_fault(error: GraphError) -> Phrase | None:
    """What an admin must put right before anything can be sent, if that is the trouble."""
    if error.code in CREDENTIALS:
        return TOKEN_REFUSED
    if (error.code, error.subcode) == (INVALID_PARAMETER, NO_SUCH_OBJECT_SUBCODE):
        return WRONG_PHONE_ID
    if error.code == INVALID_PARAMETER and "appsecret_proof" in error.detail:  # It has no code of its own.
        return WRONG_SECRET
    return ACCOUNT_FAULTS.get(error.code)


def outage(error: GraphError) -> Phrase:
    if error.code in THROTTLED:
        return Phrase(
            "Meta has asked us to slow down on WhatsApp. Wait a moment: it clears by itself.",
            "Meta nos ha pedido ir más despacio en WhatsApp. Espera un momento: se resuelve solo.",
        )
    return Phrase(
        "WhatsApp is not answering ({detail}). If it lasts, check the network and WHATSAPP_API_ROOT.",
        "WhatsApp no responde ({detail}). Si sigue así, revisa la red y WHATSAPP_API_ROOT.",
        detail=str(error),
    )


def template_fault(error: GraphError) -> Phrase | None:
    if error.code not in TEMPLATES and error.code not in MARKETING_LIMITS:
        return None
    return Phrase(
        "Meta refused the WhatsApp template ({detail}), so people who have not written for a day are not told of "
        "their messages. Check that WHATSAPP_TEMPLATE names an approved Utility template, as `relevo setup whatsapp` "
        "prints it.",
        "Meta ha rechazado la plantilla de WhatsApp ({detail}), así que no se avisa de sus mensajes a quien lleva un "
        "día sin escribir. Comprueba que WHATSAPP_TEMPLATE es una plantilla de utilidad aprobada, tal como la muestra "
        "`relevo setup whatsapp`.",
        detail=str(error),
    )


def reason_for(error: GraphError) -> Phrase:
    """Why a message was not delivered."""
    if known := REASONS.get(error.code) or setup_fault(error):
        return known
    return Phrase(
        "WhatsApp did not deliver the message ({detail}). Try again, or use another channel.",
        "WhatsApp no ha entregado el mensaje ({detail}). Vuelve a intentarlo o usa otro canal.",
        detail=str(error),
    )


def is_passing(error: GraphError) -> bool:
    """Whether the same request may work later, by itself or once an admin has acted."""
    return error.code in THROTTLED or error.code in OUT_OF_SERVICE or setup_fault(error) is not None


def wait_s(error: GraphError) -> float | None:
    return error.retry_after_s or (ONE_PERSON_EVERY_S if error.code == TOO_FAST_FOR_ONE_PERSON else None)
