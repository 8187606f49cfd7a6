package front;

import java.util.List;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.elasticsearch.Build;
import org.elasticsearch.client.internal.node.NodeClient;
import org.elasticsearch.cluster.metadata.IndexNameExpressionResolver;
import org.elasticsearch.cluster.node.DiscoveryNodes;
import org.elasticsearch.common.io.stream.NamedWriteableRegistry;
import org.elasticsearch.common.settings.*;
import org.elasticsearch.features.NodeFeature;
import org.elasticsearch.plugins.*;
import org.elasticsearch.rest.*;

/** `GET /`, which Metricbeat asks first, and which Elastic's test distribution leaves out. */
public class Front extends Plugin implements ActionPlugin {
    @Override
    public List<RestHandler> getRestHandlers(
            Settings a, NamedWriteableRegistry b, RestController c, ClusterSettings d, IndexScopedSettings e,
            SettingsFilter f, IndexNameExpressionResolver g, Supplier<DiscoveryNodes> h, Predicate<NodeFeature> i) {
        return List.of(new BaseRestHandler() {
            public String getName() {
                return "front";
            }

            public List<Route> routes() {
                return List.of(new Route(RestRequest.Method.GET, "/"));
            }

            protected RestChannelConsumer prepareRequest(RestRequest request, NodeClient client) {
                String body = "{\"version\": {\"number\": \"" + Build.current().version()
                        + "\", \"build_flavor\": \"default\"}}";
                return channel -> channel.sendResponse(new RestResponse(RestStatus.OK, "application/json", body));
            }
        });
    }
}
