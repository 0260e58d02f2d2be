"""The mailbox and sending mail, from chat."""
