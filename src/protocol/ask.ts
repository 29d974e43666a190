import { BatchpoolError } from "../common/errors.js";
import { readAnyConnectionFile } from "./connection-file.js";
import { Link } from "./link.js";
import type { Answer } from "./messages.js";

/**
 * Puts one question to the program that runs a scheduler, and gives its answer. The asker does not count as a client,
 * and may be of another version. daemon/questions.ts says what the questions are.
 */
export async function askScheduler(connectionFile: string, question: string): Promise<unknown> {
  const link = await Link.open<Answer>(readAnyConnectionFile(connectionFile), () => ({ type: "question", question }));
  try {
    for (;;) {
      const [answer] = await link.receive();
      if (answer === undefined) continue; // The link is only quiet.
      if (answer.problem !== undefined) throw new BatchpoolError("CONNECTION_FAILED", answer.problem);
      return answer.data;
    }
  } finally {
    link.close();
  }
}
