import { Client } from "batchpool";
import { OPEN_CHANNEL } from "../../src/protocol/channel.js";
import { localClient } from "../support/local.js";

/** A client whose messages to a real scheduler are also kept. */
export async function watchedClient(clusterOptions = {}, taskOptions = {}) {
  const { cluster, directory } = await localClient(clusterOptions);
  const sent = [];
  const open = () => {
    const channel = cluster[OPEN_CHANNEL]();
    const send = (messages) => {
      sent.push(...structuredClone(messages));
      channel.send(messages);
    };
    return { ...channel, send };
  };
  const count = (text) => JSON.stringify(sent).split(text).length - 1;
  const sentOfType = (wanted) => sent.filter(({ type }) => type === wanted);
  return { client: new Client({ [OPEN_CHANNEL]: open }, taskOptions), count, sentOfType, directory };
}
