from conversations.tables import commands, row_cards, table_cards, task_cards

features = [commands.feature, table_cards.feature, row_cards.feature, task_cards.feature]
