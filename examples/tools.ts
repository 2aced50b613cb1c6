// Lets the agent settle a support ticket with two functions of this program.
import { createGateway } from "stitchwork";
import * as z from "zod";

const orders = new Map([["A-17", { item: "Teapot", cents: 1250, refunded: 0 }]]);

function orderOf(id: string): { item: string; cents: number; refunded: number } {
  const order = orders.get(id);
  // The model is told, and can try another id.
  if (!order) throw new Error(`There is no order ${id}.`);
  return order;
}

const gateway = createGateway();
const result = await gateway.run({
  prompt: "A customer writes that order A-17 arrived broken. Look it up, and refund it.",
  metadata: { ticket: 4711 },
  tools: {
    findOrder: {
      description: "Finds an order by its id",
      inputSchema: z.object({ id: z.string() }),
      execute: ({ id }) => orderOf(id),
    },
    refund: {
      description: "Pays back some or all of an order",
      inputSchema: z.object({ id: z.string(), cents: z.int().positive() }),
      needsApproval: true,
      execute({ id, cents }) {
        const order = orderOf(id);
        // Set and not added to, so that a repeat after a failover pays nothing twice.
        order.refunded = Math.min(cents, order.cents);
        return order;
      },
    },
  },
  onPermission({ name, title }) {
    console.log(`${name === "refund" ? "Allowing" : "Refusing"} ${title}`);
    return name === "refund";
  },
});
await gateway.close();

console.log(
  `Ticket ${String(result.metadata?.ticket)}: ${result.failure?.message ?? result.output}`,
);
console.log(`Refunded in all: ${orderOf("A-17").refunded} cents`);
