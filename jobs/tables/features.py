from jobs.tables import altering, exporting, queries, row_verbs, sample, sharing, table_verbs, upkeep
from jobs.tables.importing import verbs as importing
from jobs.tables.tasks import assigning, progress, rules, settings, steering, stopping, triggers, working

_TABLES = (table_verbs, queries, row_verbs, altering, sharing, importing, exporting, sample, upkeep)
_TASKS = (assigning, steering, rules, settings, working, triggers, progress, stopping)

features = [module.feature for module in (*_TABLES, *_TASKS)]
