from jobs.browser import defining, delivering, passwords, progress, reports, starting, views, webhooks, working
from jobs.browser.flows import extracting, reviewing, verbs

_OF_BOTS = (views, defining, passwords, starting, working, progress, reports, delivering, webhooks)
features = [module.feature for module in (*_OF_BOTS, verbs, extracting, reviewing)]
