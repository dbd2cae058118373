// A minimal gateway: no sign-in, no validation, no replay. Usage: node_ws.js PORT AMQP_URL EXCHANGE
import amqp from "amqplib";
import { WebSocketServer } from "ws";

const [port, url, exchange] = process.argv.slice(2);
const channels = new Map();

const broker = await (await amqp.connect(url)).createChannel();
const { queue } = await broker.assertQueue("", { exclusive: true });
await broker.bindQueue(queue, exchange, "");
await broker.consume(queue, ({ content }) => deliver(JSON.parse(content)), { noAck: true });

function deliver(data) {
  const channel = `${data.user_id}|graph_exec#${data.graph_exec_id}`;
  const frame = Buffer.from(JSON.stringify({ method: "node_execution_event", data, channel }));
  for (const socket of channels.get(channel) ?? []) socket.send(frame, { binary: false });
}

new WebSocketServer({ host: "127.0.0.1", port, backlog: 8192 }).on("connection", (socket, request) => {
  const user = new URL(request.url, "ws://host").searchParams.get("user");
  socket.on("error", () => {});
  socket.on("message", (text) => {
    const { method, data } = JSON.parse(text);
    const channel = `${user}|graph_exec#${data.graph_exec_id}`;
    if (!channels.has(channel)) channels.set(channel, new Set());
    channels.get(channel).add(socket);
    socket.on("close", () => channels.get(channel).delete(socket));
    socket.send(JSON.stringify({ method, success: true, channel }));
  });
});
