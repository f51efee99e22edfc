package crashharness;

import java.util.Collection;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/**
 * Tells the harness which test is running, and how each has ended. A crash or a hang goes to the row that is open. A
 * row stays open until the next is entered, so a class's tear-down is a part of its last test.
 */
final class TestReporter {
    private TestRow open;
    // These rows have their whole result, but only one row can be open, so they wait until that one is left.
    private final Set<TestRow> completed = new LinkedHashSet<>();

    synchronized TestRow openRow() {
        return open;
    }

    synchronized void enter(TestRow row) {
        if (row == open) {
            return;
        }
        leave();
        begin(row);
        open = row;
        sendNote(row);
    }

    /** Gives the set-up that is about to run to the first of these rows that is still to be run. */
    synchronized void enterFirstOf(Collection<TestRow> rows) {
        for (TestRow row : rows) {
            if (row.visitsLeft > 0) {
                enter(row);
                return;
            }
        }
    }

    /** `invocation` is empty for a test that has only one. */
    synchronized void startInvocation(TestRow row, String invocation) {
        if (!invocation.equals(row.invocation)) {
            row.invocation = invocation;
            sendNote(row);
        }
    }

    synchronized void pass(TestRow row) {
        row.hasPassed = true;
    }

    /** A row passes if any of its invocations does, so the harness must know of those that were skipped. */
    synchronized void skip(TestRow row, String reason) {
        row.skipReason = reason;
        row.unsentExcuses.add("skipped: " + reason);
    }

    synchronized void fail(TestRow row, Throwable error) {
        TestFailure failure = new TestFailure(error);
        row.add(failure, failure.isInSetUpOf(row));
        sendNote(row);
    }

    /** Fails the rows for an error in the set-up that they share, which has kept them all from running. */
    synchronized void failInSetUp(Collection<TestRow> rows, Throwable error) {
        TestFailure failure = new TestFailure(error);
        for (TestRow row : new LinkedHashSet<>(rows)) {
            row.add(failure, true);
            sendNote(row);
        }
    }

    synchronized void finishVisit(TestRow row) {
        if (row.visitsLeft > 0 && --row.visitsLeft == 0) {
            completed.add(row);
        }
    }

    /** Notes that the framework will not come to these rows again, whether or not it has run them. */
    synchronized void complete(List<TestRow> rows) {
        for (TestRow row : rows) {
            row.visitsLeft = 0;
            if (!row.isReported) {
                completed.add(row);
            }
        }
    }

    /** Ends the open row, and then reports each row that got its result without being entered. */
    synchronized void leave() {
        if (open != null) {
            Collector.collectIfWanted();
            Driver.checkHeapIfGuarded();
            end(open, open.visitsLeft == 0);
            completed.remove(open);
            open = null;
        }
        for (TestRow row : completed) {
            begin(row);
            end(row, true);
        }
        completed.clear();
    }

    private void sendNote(TestRow row) {
        String note = row.noteWhileRunning();
        if (row == open && !note.isEmpty()) {
            Driver.note(note);
        }
    }

    private static void begin(TestRow row) {
        Driver.sendAndWait("begin", Integer.toString(row.index));
    }

    /** A failure waits for the row's last part, since its identity includes the failures of the later invocations. */
    private static void end(TestRow row, boolean isLast) {
        for (String excuse : row.unsentExcuses) {
            Driver.excuse(excuse);
        }
        row.unsentExcuses.clear();
        row.isReported = isLast;
        String[] result = {"", "", "", ""};
        if (isLast && row.firstFailure != null) {
            row.firstFailure.error.printStackTrace();
            Driver.note(row.noteOnFirstFailure());
            result = Driver.fieldsOf(row.firstFailure.error, row.firstFailure.stack);
        } else if (isLast && !row.hasPassed && row.skipReason == null) {
            Driver.note("");
            result = new String[] {"error", "", "JUnit ran nothing for " + row.name, ""};
        } else if (!row.hasPassed) {
            result = new String[] {"skipped", "", isLast ? row.skipReason : "", ""};
        }
        String before = isLast && row.failedInSetUp ? "before" : "";
        Driver.sendAndWait("end", isLast ? "last" : "", result[0], result[1], result[2], result[3], before);
    }
}
