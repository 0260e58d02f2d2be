from conversations.browser import cards, commands, flows, runs

features = [module.feature for module in (commands, cards, runs, flows)]
