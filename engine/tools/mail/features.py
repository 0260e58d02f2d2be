from engine.tools.mail import feeding, posting, readers, reading, sending, uses, watching

features = [module.feature for module in (sending, reading, readers, posting, watching, feeding, uses)]
