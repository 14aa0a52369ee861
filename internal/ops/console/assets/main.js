// @ts-check
// What every page runs.
import { startActions } from "./actions.js";
import { startBackfill } from "./backfill.js";
import { startDialogs } from "./dialogs.js";
import { startLive } from "./live.js";
import { startNavigation } from "./navigation.js";
import { startPreferences } from "./preferences.js";
import { startTimers } from "./timers.js";
import { startTips } from "./tips.js";

startPreferences();
startNavigation();
startTips();
startDialogs();
startActions();
startBackfill();
startTimers();
startLive();
